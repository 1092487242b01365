"""When a leak has used up `-c`, the operator's commands still get in, and nobody else does."""

import os
import socket

import pytest

from security.certificates import Authority
from security.command import run
from support.process import wait_until

REFUSAL = b"ERROR Too many open connections\r\n"
RESERVED_PLACES = 8


@pytest.fixture
def fill(make_wire):
    def fill(server, count, **options):
        wires = [make_wire(server, **options) for _ in range(count)]
        assert {wire.ask("mn") for wire in wires} == {"MN"}
        return wires

    return fill


def succeeds(command, server, *options):
    result = run(command, "--server", server.location, *options)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("command", ["ping", "stats", "doctor"])
def test_commands_get_in_while_a_leak_goes_on(make_server, make_wire, fill, command):
    server = make_server(max_connections=3)
    fill(server, 3)
    leaked = [make_wire(server) for _ in range(100)]
    succeeds(command, server)
    assert {wire.rest() for wire in leaked} == {REFUSAL}


def test_commands_get_in_over_a_unix_socket(make_server, fill, tmp_path, caplog, make_wire):
    server = make_server(max_connections=2, socket=tmp_path / "socket")
    fill(server, 2)
    succeeds("ping", server)
    assert make_wire(server).rest() == REFUSAL
    holder = f"pid {os.getpid()} (uid:{os.getuid()}) holds the most, 2"
    wait_until(lambda: holder in caplog.text)


def test_commands_get_in_over_tls(make_server, make_wire, fill, tmp_path):
    authority = Authority(tmp_path)
    tls = {"chain_cert": authority.chain_file, "key": authority.key_file}
    server = make_server(max_connections=1, tls=tls)
    fill(server, 1, tls=authority.context())
    succeeds("ping", server, "--tls-ca", authority.ca_file)
    with pytest.raises(OSError):  # noqa: PT011
        make_wire(server, tls=authority.context())


@pytest.mark.parametrize("line", ["version", "stats", "get memglass-operator"])
def test_an_ordinary_client_is_refused_whatever_it_asks(make_server, make_wire, fill, line):
    server = make_server(max_connections=1)
    fill(server, 1)
    wire = make_wire(server)
    wire.send(line + "\r\n")
    assert wire.rest() == REFUSAL


def test_leaked_commands_make_way_and_use_up_no_ordinary_place(make_server, make_wire, fill):
    server = make_server(max_connections=2)
    control, leaving = fill(server, 2)
    leaked = []
    for _ in range(20):
        leaked.append(make_wire(server))
        assert leaked[-1].ask("version memglass-operator").startswith("VERSION ")
        wait_until(lambda: control.stat("curr_connections") <= 2 + RESERVED_PLACES)
    assert {wire.rest() for wire in leaked[:-RESERVED_PLACES]} == {b""}
    assert {wire.ask("mn") for wire in leaked[-RESERVED_PLACES:]} == {"MN"}

    leaving.close()
    wait_until(lambda: control.stat("curr_connections") == 1 + RESERVED_PLACES)
    fill(server, 1)
    succeeds("ping", server)


def test_the_warning_names_the_client_that_holds_the_most(
    make_server, make_wire, fill, cleanup, caplog
):
    server = make_server(max_connections=5, writers={"cron": ["127.0.0.7"]})
    for _ in range(3):
        cleanup.enter_context(socket.create_connection(server.address, 20, ("127.0.0.7", 0)))
    fill(server, 2)
    assert make_wire(server).rest() == REFUSAL
    wait_until(lambda: "(-c) is reached; 127.0.0.7 (cron) holds the most, 3" in caplog.text)
