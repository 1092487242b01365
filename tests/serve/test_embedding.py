"""`memglass.Server` inside another program."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import memglass
from support.process import free_port
from support.wire import Wire

LEAK_CHECK = r"""
import os, re, socket, sys, time, memglass

class Plugin:
    def on_events(self, events):
        pass

def cycle(**settings):
    with memglass.Server(port=0, plugins=[Plugin], metrics_port=0, **settings) as server:
        with socket.create_connection(server.address) as client:
            for number in range(100):
                client.sendall(b"set %d 0 0 500000\r\n%s\r\n" % (number, bytes(500000)))
                assert client.recv(100) == b"STORED\r\n"
    return server

def usage():
    with open("/proc/self/status") as status:
        resident = int(re.search(r"VmRSS:\s+(\d+)", status.read())[1]) // 1024
    print(len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")), resident)

import memglass.metrics
usage()
kept = [cycle(audit={"log": "audit"}, snapshot="saved") for _ in range(3)]
# A thread that has been joined is listed until the kernel has finished with it.
deadline = time.monotonic() + 5
while len(os.listdir("/proc/self/task")) > 1 and time.monotonic() < deadline:
    time.sleep(0.01)
usage()
"""


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="reads /proc")
def test_stopping_frees_every_thread_socket_and_page(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", LEAK_CHECK], cwd=tmp_path, text=True)
    before, after = ([*map(int, line.split())] for line in output.splitlines())
    assert after[:2] == before[:2]
    assert after[2] - before[2] < 20, "MiB still resident, of the 50 that each server held"


NEVER_STOPPED = r"""
import socket, time, memglass

class Slow:
    def on_events(self, events):
        time.sleep(0.2)
        print(*(event.key for event in events))

    def close(self):
        print("closed")

server = memglass.Server(port=0, plugins=[Slow])
server.start()
client = socket.create_connection(server.address)
client.sendall(b"set key 0 0 1\r\nx\r\n")
client.recv(100)
"""


def test_a_server_that_is_never_stopped_delivers_its_events_at_exit():
    result = subprocess.run([sys.executable, "-c", NEVER_STOPPED], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "key\nclosed\n", "")


def test_servers_are_independent(make_server, make_wire):
    first, second = make_server(), make_server()
    make_wire(first).set("key", "value", exptime=60)
    make_wire(second).set("key", "other", exptime=60)
    second.advance(61)
    assert (make_wire(first).get("key"), make_wire(second).get("key")) == (b"value", None)
    assert first.stats()["pid"] == str(os.getpid())


def test_the_life_cycle():
    server = memglass.Server(port=0)
    server.stop()
    with pytest.raises(RuntimeError, match="not been started"):
        _ = server.address
    for _ in range(2):
        with server, Wire(server.address) as wire:
            assert wire.store("add", "key", "value") == "STORED"
            assert not server.wait(0)
            with pytest.raises(RuntimeError, match="already running"):
                server.start()
        with pytest.raises(ConnectionRefusedError):
            Wire(server.address)
        with pytest.raises(RuntimeError, match="not running"):
            server.stats()


def test_a_failed_start_leaves_nothing_behind(make_server, tmp_path):
    closed = []

    class Good:
        def on_events(self, events): ...
        def close(self):
            closed.append(True)

    ports = {"port": free_port(), "metrics_port": free_port()}
    with pytest.raises(memglass.ConfigError, match="no_such_module"):
        make_server(**ports, snapshot=tmp_path / "saved", plugins=[Good, "no_such_module:Plugin"])
    assert closed == [True]
    assert list(tmp_path.iterdir()) == []
    assert make_server(**ports).address[1] == ports["port"]


def test_the_shutdown_command_ends_serving(make_server, make_wire):
    server = make_server(allow_shutdown=True)
    make_wire(server).send("shutdown\r\n")
    assert server.wait(10)
    with pytest.raises(RuntimeError, match="shut down"):
        server.stats()


def test_after_a_panic_calls_raise_and_nothing_is_saved(make_server, make_wire, tmp_path):
    server = make_server(snapshot=tmp_path / "saved")
    make_wire(server).set("key", "value")
    server.core.panic_in_worker()
    assert server.wait(10)
    for call in (server.stats, server.drain, server.stop):
        with pytest.raises(memglass.ServerError):
            call()
    assert list(tmp_path.iterdir()) == []


def test_the_environment_is_not_read(monkeypatch):
    monkeypatch.setenv("MEMGLASS_MEMORY", "8m")
    assert memglass.Server().config.memory == 64 << 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prot": 0}, "the nearest is"),
        ({"threads": 0}, "threads: expected a whole number from 1 to 256, not 0"),
        ({"run_as": "nobody"}, "run_as is for the memglass command"),
    ],
)
def test_wrong_keywords(settings, message):
    with pytest.raises(memglass.ConfigError, match=re.escape(message)):
        memglass.Server(**settings)
