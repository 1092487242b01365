"""`read_only_users` can read and see reports, and change nothing."""

import socket

import pytest

from memglass import ConfigError
from memglass.testing import RecordingServer
from security.accounts import PASSWORDS, run_as, sasl_login, text_login
from support import binary
from support.binary import Op, Status

REFUSED = "CLIENT_ERROR this user is read-only"
CHANGES = [
    *(f"{op} k 0 0 1\r\n7" for op in ("set", "add", "replace", "append", "prepend")),
    *("cas k 0 0 1 1\r\n7", "incr k 1", "decr k 1", "touch k 1", "gat 1 k", "gats 1 k new"),
    *("delete k", "ms k 1\r\n7", "md k", "md k I", "ma k", "ma new N0", "mg k T1", "mg new N9"),
    *(f"set k 0 0 {size}\r\n{'7' * size}" for size in (200_000, 2 << 20)),
    *("flush_all", "flush_all 9", "delete_matching *", "cache_memlimit 8", "shutdown"),
    *("stats reset", "stats detail on", "verbosity 1", "lru_crawler disable", "refresh_certs"),
]


@pytest.fixture
def server(cleanup, auth_file):
    settings = {"auth_file": auth_file, "read_only_users": ["viewer"], "allow_shutdown": True}
    return cleanup.enter_context(RecordingServer(**settings))


@pytest.fixture
def shop(server, make_wire):
    wire = text_login(make_wire(server))
    wire.set("k", "5")
    return wire


@pytest.fixture
def viewer(server, make_wire):
    return text_login(make_wire(server), "viewer")


def test_every_change_is_refused_and_the_connection_goes_on(server, shop, viewer):
    before = shop.ask("mg k c t s")

    assert {change[:30]: viewer.ask(change) for change in CHANGES} == {
        change[:30]: REFUSED for change in CHANGES
    }
    assert viewer.ask("set k 0 soon 1", "7") == "CLIENT_ERROR bad command line format"
    assert viewer.ask("delete k noreply", "mn") == "MN"

    assert (viewer.get("k"), shop.get("new"), shop.ask("mg k c t s")) == (b"5", None, before)
    assert shop.stat("findings_flush") == 0
    attempts = {event.outcome for event in server.events if event.writer == "viewer"}
    assert attempts == {"forbidden", "malformed"}
    assert "its user is read-only" in " ".join(run_as(server, "viewer", "doctor").stdout.split())


def test_in_the_binary_protocol(server, make_wire, shop):
    viewer = sasl_login(make_wire(server), "viewer")
    changes = [
        binary.store(Op.SETQ, "k", "7"),
        binary.request(Op.DELETE, "k"),
        binary.arithmetic(Op.INCREMENT, "new", exptime=0),
        binary.timed(Op.GAT, "k", 1),
        binary.request(Op.FLUSH),
        binary.request(Op.STAT, "reset"),
    ]
    replies = binary.exchange(viewer, *changes)

    assert [reply.status for reply in replies] == [Status.NOT_STORED] * len(changes)
    assert binary.ask(viewer, binary.request(Op.GET, "k")).value == b"5"
    assert binary.ask(sasl_login(viewer), binary.request(Op.DELETE, "k")).status == Status.OK


def test_the_dashboards_login_sees_the_reports_and_cannot_delete(server, shop):
    for report in "doctor", "keys", "clients", "rules", "stats", "size", "explain k", "top --once":
        assert run_as(server, "viewer", *report.split()).exit_code == 0, report
    assert "No mistakes" in run_as(server, "viewer", "doctor").stdout

    refused = run_as(server, "viewer", "delete", "--pattern", "*", "--yes")

    assert (refused.exit_code, shop.get("k")) == (1, b"5")
    assert "this user may change nothing" in refused.stderr


def test_it_never_becomes_the_one_who_loads_a_value(server, shop, viewer):
    server.reload(rules=[{"name": "all", "keys": ["*"], "coalesce": 10}])
    assert shop.ask("md k I") == "HD"

    assert "W" not in viewer.ask("mg k")
    assert viewer.get("absent") is None

    assert "W" in shop.ask("mg k")
    assert shop.get("absent") is None
    assert shop.stat("rule_actions") == 0


def test_a_reload_reaches_open_connections(server, shop, viewer):
    server.reload(read_only_users=["shop"])
    assert (shop.ask("delete k"), viewer.ask("delete k")) == (REFUSED, "DELETED")


def test_a_user_that_is_removed_gains_nothing(server, auth_file, viewer):
    auth_file.write_text(f"shop:{PASSWORDS['shop']}\n")
    server.reload(read_only_users=[])
    assert viewer.ask("flush_all") == REFUSED


def test_both_names_of_a_cyrus_user(make_server, make_wire, auth_file):
    names = "viewer", f"viewer@{socket.gethostname()}"
    auth_file.write_text(f"{names[1]}:secret\n")
    server = make_server(auth_file=auth_file, read_only_users=["viewer"])
    for name in names:
        wire = make_wire(server)
        wire.set("login", f"{name} secret")
        assert wire.ask("flush_all") == REFUSED


def test_a_setting_that_would_protect_nothing_is_an_error(make_server, auth_file):
    with pytest.raises(ConfigError, match="the password file has no user 'veiwer'"):
        make_server(auth_file=auth_file, read_only_users=["veiwer"])
    with pytest.raises(ConfigError, match="read_only_users needs a password file"):
        make_server(read_only_users=["viewer"])
