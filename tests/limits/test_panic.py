"""A panic in one worker ends the whole server, and the cause reaches whoever started it."""

import sys

import pytest

import memglass
from memglass._core import ServerError
from support.process import Process, free_port
from support.wire import Wire

# The real command, with a thread beside it that makes a worker panic once a key is stored.
PANICKING_COMMAND = """
import threading, time
from memglass import _core

cores, make_core = [], _core.Core
_core.Core = lambda *args: cores.append(make_core(*args)) or cores[0]

def panic():
    while not (cores and cores[0].stats()["curr_items"] == "1"):
        time.sleep(0.01)
    cores[0].panic_in_worker()

threading.Thread(target=panic, daemon=True).start()
from memglass.cli import main
main()
"""


def test_an_embedded_server_closes_every_socket_and_raises_the_cause(make_wire):
    server = memglass.Server(port=free_port(), threads=4)
    server.start()
    address = server.address
    wires = [make_wire(server) for _ in range(8)]
    assert {wire.ask("mn") for wire in wires} == {"MN"}

    server.core.panic_in_worker()

    assert {wire.rest() for wire in wires} == {b""}
    with pytest.raises(ServerError, match="panic"):
        server.stop()
    with pytest.raises(ConnectionRefusedError):
        Wire(address)


def test_leaving_the_with_block_raises_it_and_other_servers_go_on(wire, make_wire):
    def use_a_server_that_panics():
        with memglass.Server(port=0) as doomed:
            witness = make_wire(doomed)
            assert witness.ask("mn") == "MN"
            doomed.core.panic_in_worker()
            witness.rest()

    wire.set("key", "value")
    with pytest.raises(ServerError):
        use_a_server_that_panics()
    assert wire.get("key") == b"value"


def test_the_command_exits_with_the_cause_and_saves_no_snapshot(make_wire, tmp_path):
    snapshot = tmp_path / "snapshot"
    with Process([sys.executable, "-c", PANICKING_COMMAND, "-p", 0, "-e", snapshot]) as server:
        port = server.wait_for_log(r"listening on 127\.0\.0\.1:(\d+)")[1]
        make_wire(("127.0.0.1", int(port))).send("set key 0 0 1\r\nx\r\n")

        assert server.popen.wait(30) > 0
        assert "panic" in server.log
        assert "Traceback" not in server.log
    assert not snapshot.exists()
