"""SASL PLAIN in the binary protocol, by hand and through real clients."""

import json
import socket
from contextlib import suppress

import bmemcached
import pylibmc
import pytest

from security.accounts import PASSWORDS, sasl_login, text_login
from support import binary
from support.binary import Op, Status

PASSWORD = PASSWORDS["shop"]

PACKETS = [
    *(binary.request(op, "secret") for op in (Op.GET, Op.GETQ, Op.GETK, Op.DELETE, Op.DELETEQ)),
    *(binary.store(op, "secret", "1") for op in (Op.SET, Op.SETQ, Op.ADD, Op.REPLACE)),
    *(binary.request(op, "secret", "1") for op in (Op.APPEND, Op.PREPENDQ)),
    *(binary.arithmetic(op, "secret") for op in (Op.INCREMENT, Op.DECREMENTQ)),
    *(binary.timed(op, "secret", 2592001) for op in (Op.TOUCH, Op.GAT, Op.GATKQ)),
    *(binary.request(op) for op in (Op.FLUSH, Op.FLUSHQ, Op.STAT, Op.NOOP)),
    # Too large, which after a login would remove the old value.
    binary.store(Op.SET, "secret", bytes(2**20)),
]


def test_the_version_and_the_mechanisms_are_all_that_a_stranger_may_ask(guarded, make_wire):
    owner = text_login(make_wire(guarded))
    owner.set("secret", "42")
    before = owner.gets("secret")

    stranger = make_wire(guarded)
    assert binary.ask(stranger, binary.request(Op.VERSION)).status == Status.OK
    assert binary.ask(stranger, binary.request(Op.SASL_LIST)).value == b"PLAIN"
    for packet in PACKETS:
        stranger = make_wire(guarded)
        with suppress(ConnectionError):  # The refusal does not wait for a large body.
            stranger.send(packet)
        assert binary.read(stranger).status == Status.AUTH_ERROR, Op(packet[1])

    assert owner.gets("secret") == before


@pytest.mark.parametrize(
    ("op", "mechanism", "credentials"),
    [
        (Op.SASL_AUTH, "PLAIN", "\0shop\0wrong"),
        (Op.SASL_AUTH, "PLAIN", f"\0cron\0{PASSWORD}"),
        (Op.SASL_AUTH, "PLAIN", f"\0shop\0{PASSWORD[:-1]}"),
        (Op.SASL_AUTH, "PLAIN", f"shop {PASSWORD}"),
        (Op.SASL_AUTH, "PLAIN", "\0shop\0"),
        (Op.SASL_AUTH, "PLAIN", "\0\0"),
        (Op.SASL_AUTH, "PLAIN", ""),
        (Op.SASL_AUTH, "CRAM-MD5", f"\0shop\0{PASSWORD}"),
        (Op.SASL_STEP, "PLAIN", ""),
    ],
)
def test_a_wrong_login_opens_nothing(guarded, make_wire, op, mechanism, credentials):
    wire = make_wire(guarded)
    assert binary.ask(wire, binary.request(op, mechanism, credentials)).status == Status.AUTH_ERROR
    assert binary.ask(wire, binary.request(Op.GET, "key")).status == Status.AUTH_ERROR


def test_the_writer_is_whoever_gave_the_password(guarded, make_wire):
    wire = make_wire(guarded)
    # PLAIN's first field asks to act as someone else. Dalli repeats the user there.
    posing = binary.request(Op.SASL_AUTH, "PLAIN", f"cron\0shop\0{PASSWORD}")
    assert binary.ask(wire, posing).status == Status.OK
    assert binary.ask(wire, binary.store(Op.SET, "key", "value")).status == Status.OK

    reply = text_login(make_wire(guarded)).ask("explain key")
    assert json.loads(reply.removeprefix("KEY "))["item"]["writer"] == "shop"


@pytest.mark.parametrize("user", PASSWORDS)
def test_pylibmc(guarded, user):
    client = pylibmc.Client(
        [guarded.location], binary=True, username=user, password=PASSWORDS[user]
    )
    assert client.set("key", "value")
    assert client.get_multi(["key", "absent"]) == {"key": "value"}


@pytest.mark.parametrize("login", [{}, {"username": "shop", "password": "wrong"}])
def test_pylibmc_is_refused_without_the_password(guarded, login):
    with pytest.raises(pylibmc.Error):
        pylibmc.Client([guarded.location], binary=True, **login).set("key", "value")
    assert guarded.stats()["total_items"] == "0"


@pytest.mark.parametrize("user", PASSWORDS)
def test_python_binary_memcached(guarded, cleanup, user):
    client = bmemcached.Client([guarded.location], user, PASSWORDS[user])
    cleanup.callback(client.disconnect_all)
    assert client.set("key", "value")
    assert client.get_multi(["key", "absent"]) == {"key": "value"}


def test_python_binary_memcached_is_refused_without_the_password(guarded, cleanup):
    client = bmemcached.Client([guarded.location], "shop", "wrong")
    cleanup.callback(client.disconnect_all)
    with pytest.raises(bmemcached.exceptions.MemcachedException, match="Auth failure"):
        client.set("key", "value")


def test_the_sasl_flag_takes_its_users_from_either_source(launch, make_wire, auth_file):
    by_flag = launch("-S", "-Y", auth_file)
    by_variable = launch("-S", env={"MEMCACHED_SASL_PWDB": str(auth_file)})
    for server in (by_flag, by_variable):
        assert binary.ask(make_wire(server), binary.request(Op.NOOP)).status == Status.AUTH_ERROR
        assert (
            binary.ask(sasl_login(make_wire(server)), binary.request(Op.NOOP)).status == Status.OK
        )


def test_a_user_of_this_hosts_realm_logs_in_by_the_bare_name(make_server, make_wire, tmp_path):
    here = socket.gethostname()
    (tmp_path / "users").write_text(f"chat@{here}:secret\nmail@elsewhere.example:secret\n")
    server = make_server(sasl=True, auth_file=tmp_path / "users")

    def admits(user, password="secret"):
        return binary.ask(make_wire(server), binary.login(user, password)).status == Status.OK

    names = ["chat", f"chat@{here}", "chat@elsewhere.example", "mail", "mail@elsewhere.example"]
    assert list(filter(admits, names)) == ["chat", f"chat@{here}", "mail@elsewhere.example"]
    assert not admits("chat", "wrong")
