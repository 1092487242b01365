"""memcached's text login: the first `set` carries `user password` as its value."""

import json

import pytest
from pymemcache.client.base import Client

from security.accounts import PASSWORDS, SHOP_LOGIN, text_login

UNAUTHENTICATED = "CLIENT_ERROR unauthenticated"
FAILURE = "CLIENT_ERROR authentication failure"

COMMAND_LINES = [
    *("get secret", "gets secret", "gat 0 secret", "gats 0 secret", "touch secret -1"),
    *("add other 0 0 1", "replace secret 0 0 1", "append secret 0 0 1", "cas secret 0 0 1 1"),
    *("delete secret", "incr secret 1", "decr secret 1", "flush_all", "flush_all noreply"),
    *("mg secret v", "ms secret 1", "md secret", "ma secret", "me secret"),
    *("stats", "stats settings", "stats reset", "stats cachedump 1 0", "version", "verbosity 2"),
    *("lru_crawler metadump all", "watch mutations", "cache_memlimit 8", "refresh_certs"),
    *("shutdown", "explain secret", "doctor", "keys  ", "clients", "tail * r", "tail *", "top  "),
]


@pytest.mark.parametrize("user", PASSWORDS)
def test_a_login_opens_the_connection_and_stores_nothing(guarded, make_wire, user):
    wire = text_login(make_wire(guarded), user)
    assert wire.get("login") is None
    wire.set("key", "value")
    assert wire.get("key") == b"value"
    assert make_wire(guarded).ask("get key") == UNAUTHENTICATED


def test_nothing_else_works_before_a_login(guarded, make_wire):
    owner = text_login(make_wire(guarded))
    owner.set("secret", "42")
    before = owner.gets("secret")

    replies = {line: make_wire(guarded).ask(line) for line in COMMAND_LINES}

    assert replies == dict.fromkeys(COMMAND_LINES, UNAUTHENTICATED)
    assert owner.gets("secret") == before
    assert owner.stat("total_items") == 1


@pytest.mark.parametrize(
    "token",
    [
        "shop wrong",
        "shop ",
        " ",
        SHOP_LOGIN[:-1],
        SHOP_LOGIN + "x",
        SHOP_LOGIN + "\0",
        SHOP_LOGIN.upper(),
        f"cron {PASSWORDS['shop']}",
        f"nobody {PASSWORDS['shop']}",
    ],
)
def test_a_wrong_login_is_refused_and_counted_and_may_be_tried_again(guarded, make_wire, token):
    wire = make_wire(guarded)
    assert wire.store("set", "login", token) == FAILURE
    assert wire.ask("get key") == UNAUTHENTICATED

    stats = text_login(wire).stats()
    assert (stats["auth_cmds"], stats["auth_errors"]) == ("2", "1")


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        ("set login 0 0 4\r\nshop\r\n", "bad authentication token format"),
        ("set login 0 0 3\r\na b..", "bad command line termination"),
        ("set login 0 0 16385\r\n", "auth token too long"),
    ],
)
def test_a_malformed_login_says_what_is_wrong(guarded, make_wire, sent, reply):
    wire = make_wire(guarded)
    wire.send(sent)
    assert wire.line() == f"CLIENT_ERROR {reply}"


@pytest.mark.parametrize("line", ["add k 0 0 {}", "cas k 0 0 {} 1", "ms k {}", "set k 0 0 {}"])
def test_a_value_sent_before_a_login_is_skipped(guarded, make_wire, line):
    value = f"set login 0 0 {len(SHOP_LOGIN)}\r\n{SHOP_LOGIN}\r\n".ljust(20_000)
    wire = make_wire(guarded)

    assert wire.ask(line.format(len(value)), value).startswith("CLIENT_ERROR")
    assert wire.ask("version") == UNAUTHENTICATED
    assert text_login(wire).ask("mn") == "MN"


@pytest.mark.parametrize("line", ["set my key 0 0 7", "set k 0 0 x", "set k 0 0 1", "ms a b 7"])
def test_a_value_of_uncertain_length_ends_the_connection(guarded, make_wire, line):
    wire = make_wire(guarded, timeout=5)
    assert wire.ask(line, "version").startswith("CLIENT_ERROR")
    assert wire.rest() == b""


def test_commands_may_be_pipelined_around_a_login(guarded, make_wire):
    wire = make_wire(guarded)
    wire.send(
        f"get key\r\nset login 0 0 {len(SHOP_LOGIN)}\r\n{SHOP_LOGIN}\r\n"
        "set key 0 0 1\r\nx\r\nmg key s\r\n"
    )
    assert [wire.line() for _ in range(4)] == [UNAUTHENTICATED, "STORED", "STORED", "HD s1"]


def test_pymemcache_logs_in_with_a_set(guarded, cleanup):
    client = Client(guarded.address, default_noreply=False)
    cleanup.callback(client.close)
    assert client.set("login", SHOP_LOGIN)
    assert client.set("key", "value")
    assert client.get("key") == b"value"


def test_the_user_is_the_writer_even_on_a_tagged_listener(make_server, make_wire, auth_file):
    server = make_server(auth_file=str(auth_file), listen=["tag[web]:127.0.0.1:0"])
    for user in PASSWORDS:
        wire = text_login(make_wire(server), user)
        wire.set("key", user)

    wire.send("explain key\r\n")
    _, *events = (json.loads(line.partition(" ")[2]) for line in wire.lines())
    assert [event["writer"] for event in events] == list(PASSWORDS)
    assert events[1]["previous"]["writer"] == "shop"


def test_a_file_saved_by_a_windows_editor_reads_like_any_other(make_server, make_wire, auth_file):
    auth_file.write_text(auth_file.read_text(), encoding="utf-8-sig", newline="\r\n")
    server = make_server(auth_file=str(auth_file))
    for user in PASSWORDS:
        assert text_login(make_wire(server), user).ask("mn") == "MN"
