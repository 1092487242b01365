"""Turning logins on in stages, and hearing of the clients that fail to log in."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from security.accounts import PASSWORDS, SHOP_LOGIN, run_as, sasl_login, text_login
from support import binary
from support.process import wait_until


@pytest.fixture
def server(make_server, auth_file):
    settings = {"read_only_users": ["viewer"], "writers": {"legacy": ["127.0.0.1"]}}
    return make_server(auth_file=auth_file, login_mode="report", **settings)


def without_login(server):
    rows = json.loads(run_as(server, "viewer", "clients", "--json").stdout)
    return {row["writer"]: row["without_login"] for row in rows if row["without_login"]}


def test_from_report_mode_to_enforcing(server, make_wire):
    old, new, follower = make_wire(server), text_login(make_wire(server)), make_wire(server)
    sasl_login(make_wire(server), "cron")
    old.set("k", "shop is closed")
    assert follower.ask("tail") == "OK"
    assert (new.get("k"), new.get("login")) == (b"shop is closed", None)
    assert without_login(server) == {"legacy": 2}
    assert "legacy has not logged in on 2 connections" in run_as(server, "viewer", "clients").stdout

    server.reload(login_mode="enforce")

    new.set("k", "secret")
    old.send("get k\r\n")
    assert old.rest() == follower.rest() == b""
    assert make_wire(server).ask("get k") == "CLIENT_ERROR unauthenticated"

    server.reload(login_mode="report")
    assert make_wire(server).get("k") == new.get("k") == b"secret"


def test_a_login_counts_under_any_key_until_a_key_has_been_used(server, make_wire):
    early, late = make_wire(server), make_wire(server)
    assert early.ask("version").startswith("VERSION")
    early.set("anything", f"viewer {PASSWORDS['viewer']}")
    assert early.ask("delete k") == "CLIENT_ERROR this user is read-only"

    assert late.get("anything") is None
    late.set("login", "any value")
    assert late.get("login") == b"any value"


def test_a_wrong_password_fails_and_is_not_cached(server, make_wire):
    wire = make_wire(server)
    assert wire.store("set", "login", "shop old") == "CLIENT_ERROR authentication failure"
    assert wire.ask("get k") == "CLIENT_ERROR unauthenticated"
    assert text_login(wire).get("login") is None


def test_a_first_request_of_any_size_is_served(server, make_wire):
    make_wire(server).set("big", b"a " * 300_000)
    wire = make_wire(server)
    wire.send("get " + "none " * 5000 + "big\r\n")
    assert wire.items()["big"].value == b"a " * 300_000


def test_the_commands_log_in_without_being_asked(server):
    assert run_as(server, "viewer", "delete", "--pattern", "*", "--yes").exit_code == 1
    assert run_as(server, None, "delete", "--pattern", "*", "--yes").exit_code == 0


def test_doctor_names_those_who_fail_to_log_in(server, make_wire):
    server.reload(login_mode="enforce")
    for _ in range(6):
        assert "No mistakes seen" in run_as(server, "viewer", "doctor").stdout
    for _ in range(5):
        with make_wire(server) as wrong, make_wire(server) as missing:
            binary.ask(wrong, binary.login("shop", "last year's"))
            missing.ask("get k")

    output = " ".join(run_as(server, "viewer", "doctor").stdout.split())

    assert "legacy 10 times" in output
    assert "it gave the wrong password for shop" in output
    assert "it did not log in" in output
    assert "year" not in output
    wait_until(lambda: "5 after a failed login" in run_as(server, "viewer", "clients").stdout)


SITE = """
import ssl, sys
from concurrent.futures import ThreadPoolExecutor
from django.conf import settings
from django.core.cache import cache
from django.core.signals import request_finished

location, ca, login, pooling = sys.argv[1:]
user, password = login.split()
settings.configure(CACHES={"default": {
    "BACKEND": "__main__.LoginCache",
    "LOCATION": location,
    "OPTIONS": {
        "username": user,
        "password": password,
        "tls_context": ssl.create_default_context(cafile=ca),
        "use_pooling": pooling == "True",
    },
}})

def request(number):
    assert cache.get_or_set(f"user:{number}", {"id": number}) == {"id": number}
    assert cache.get_many([f"user:{number}", "none"]) == {f"user:{number}": {"id": number}}
    request_finished.send(None)

with ThreadPoolExecutor(2) as threads:
    list(threads.map(request, range(6)))
"""


@pytest.mark.parametrize(("mode", "pooling"), [("enforce", False), ("report", True)])
def test_the_manuals_back_end_for_django(
    make_server, make_wire, auth_file, authority, mode, pooling
):
    manual = (Path(__file__).parents[2] / "docs/security.md").read_text()
    back_end = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    tls = {"chain_cert": authority.chain_file, "key": authority.key_file}
    server = make_server(auth_file=auth_file, login_mode=mode, tls=tls)

    def run_site(login):
        arguments = server.location, authority.ca_file, login, str(pooling)
        command = [sys.executable, "-c", back_end + SITE, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    assert run_site(SHOP_LOGIN).stderr == ""
    wire = text_login(make_wire(server, tls=authority.context()))
    assert '"writer":"shop"' in wire.ask("explain :1:user:5")
    assert "authentication failure" in run_site("shop wrong").stderr
