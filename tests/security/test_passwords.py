"""Passwords stay in their file, and a server never starts less guarded than it was asked to."""

import json
from urllib.parse import unquote
from urllib.request import urlopen

import pytest

from security.accounts import PASSWORDS, sasl_login, text_login
from security.command import refusal, run
from support import binary
from support.binary import Op
from support.process import free_port

PASSWORD = PASSWORDS["shop"]
MISTYPED = "quartz-7Hq3"
REPORTS = ["stats", "stats settings", "stats conns", "stats detail dump", "doctor", "top"]


def log_in_well_and_badly(connect):
    for token in (f"shop {MISTYPED}", f"{PASSWORD} shop", PASSWORD):
        assert connect().store("set", "login", token).startswith("CLIENT_ERROR")
    assert connect().ask(f"set login 0 0 4\r\nshop {PASSWORD}").startswith("CLIENT_ERROR")
    assert connect().ask(f"auth shop {PASSWORD}").startswith("CLIENT_ERROR")
    for user, password in (("shop", MISTYPED), (PASSWORD, "shop")):
        assert binary.ask(connect(), binary.login(user, password)).status != 0

    text_login(connect()).set("key", "by-text")
    binary.ask(sasl_login(connect()), binary.store(Op.SET, "key", "by-sasl"))


def test_no_log_or_event_or_statistic_holds_a_password(launch, make_wire, auth_file, tmp_path):
    audit_log, snapshot, metrics_port = tmp_path / "audit", tmp_path / "snapshot", free_port()
    config = tmp_path / "config.toml"
    config.write_text("[audit]\nvalue_bytes = 256\n")
    server = launch(
        *("-vvv", "-Y", auth_file, "--config", config, "-e", snapshot),
        *("--audit-log", audit_log, "--metrics-port", metrics_port),
    )
    operator, follower = text_login(make_wire(server)), text_login(make_wire(server))
    assert operator.ask("stats detail on") == "OK"
    assert follower.ask("tail") == "OK"

    log_in_well_and_badly(lambda: make_wire(server))

    shown = {}
    for line in [*REPORTS, "explain login"]:
        operator.send(f"{line}\r\n")
        shown[line] = "\n".join(operator.lines())
    shown["tail"] = follower.line() + follower.line()
    with urlopen(f"http://127.0.0.1:{metrics_port}/metrics") as response:
        shown["metrics"] = response.read().decode()
    assert server.stop() == 0
    shown["log"] = server.log
    shown["audit log"] = audit_log.read_text()
    shown["snapshot"] = snapshot.read_text("latin-1")

    assert [place for place, text in shown.items() if "quartz" in unquote(text)] == []
    events = map(json.loads, shown["audit log"].splitlines())
    assert [event["value"] for event in events] == ["by-text", "by-sasl"]


def test_the_printed_settings_name_the_file_and_not_its_contents(auth_file):
    result = run("config", "-Y", auth_file, env={"MEMGLASS_PASSWORD": PASSWORD})
    assert str(auth_file) in result.stdout
    assert PASSWORD not in result.stdout + result.stderr


@pytest.mark.parametrize("contents", ["", "\n", f"shop {PASSWORD}\n", f"cron:x\n:{PASSWORD}\n"])
def test_a_bad_file_stops_the_start_without_being_quoted(auth_file, contents):
    auth_file.write_text(contents)
    line = refusal("-Y", auth_file)
    assert str(auth_file) in line
    assert PASSWORD not in line


def test_a_missing_file_stops_the_start(tmp_path):
    assert "absent" in refusal("-Y", tmp_path / "absent")


def test_sasl_without_users_stops_the_start():
    assert "MEMCACHED_SASL_PWDB" in refusal("-S")


def test_our_own_commands_log_in_over_tls(launch, auth_file, authority):
    server = launch("-Y", auth_file, *authority.flags())
    command = ("explain", "key", "--json", "--server", "{}:{}".format(*server.address))
    command += ("--tls-ca", authority.ca_file, "--user", "shop")

    admitted = run(*command, env={"MEMGLASS_PASSWORD": PASSWORD})
    assert json.loads(admitted.stdout)["state"] == "unknown"

    refused = run(*command, env={"MEMGLASS_PASSWORD": MISTYPED})
    assert refused.returncode != 0
    assert MISTYPED not in refused.stdout + refused.stderr
