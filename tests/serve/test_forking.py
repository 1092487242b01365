"""A program that embeds a server may fork."""

import subprocess
import sys

import pytest

PRELUDE = r"""
import fcntl, multiprocessing, os, pathlib, socket, sys, time, memglass

def connect(address):
    client = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
    client.settimeout(5)
    client.connect(address)
    return client

def stores(client):
    client.sendall(b"set k 0 0 1\r\nx\r\n")
    return client.recv(100) == b"STORED\r\n"

def succeeds(child):
    return os.waitpid(child, 0)[1] == 0
"""


@pytest.fixture
def run_program(tmp_path):
    def run(source, first=""):
        command = ["timeout", "20", sys.executable, "-W", "ignore", "-c", first + PRELUDE + source]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")

    return run


@pytest.mark.parametrize("leaving", ["sys.exit()", "server.stop(); os._exit(0)"])
def test_a_child_that_leaves_changes_nothing_for_the_parent(run_program, tmp_path, leaving):
    run_program(f"""
settings = dict(socket="socket", snapshot="saved", metrics_port=0, audit=dict(log="log"))
with memglass.Server(**settings) as server:
    client = connect(server.address)
    assert stores(client)
    if not (child := os.fork()):
        {leaving}
    assert succeeds(child)
    assert sorted(os.listdir()) == ["log", "saved.partial", "socket"]
    assert stores(client) and stores(connect(server.address))
""")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log", "saved"]
    assert len((tmp_path / "log").read_text().splitlines()) == 3


def test_a_child_keeps_no_port_client_or_lock(run_program):
    run_program(
        """
# A child that is slow to start: stop() has to wait for it.
with memglass.Server(port=0, metrics_port=0, snapshot="saved") as server:
    client = connect(server.address)
    assert stores(client)
    lock = open("saved.partial")
    multiprocessing.get_context("fork").Process(target=time.sleep, args=[15], daemon=True).start()
assert client.recv(1) == b""
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
for address in (server.address, server.metrics_address):
    assert socket.socket().connect_ex(address) != 0
""",
        first="import os, time; os.register_at_fork(after_in_child=lambda: time.sleep(0.3))",
    )


def test_a_child_keeps_its_own_sockets_and_can_serve_for_itself(run_program):
    run_program("""
with memglass.Server(port=0) as server:
    client = connect(server.address)
    client.settimeout(None)
    socket.setdefaulttimeout(5)
    if not (child := os.fork()):
        assert stores(client) and stores(connect(server.address))
        try:
            server.stats()
            sys.exit("the child took the parent's server for its own")
        except RuntimeError:
            with server:
                sys.exit(not stores(connect(server.address)))
    assert succeeds(child)
    assert os.get_blocking(client.fileno())
    assert server.stats()["cmd_set"] == "2"
""")


def test_no_child_hangs_on_what_the_parents_threads_were_waiting_for(run_program):
    run_program("""
with memglass.Server(port=0) as server:
    for _ in range(40):
        assert stores(connect(server.address))
        if not (child := os.fork()):
            with memglass.Server(port=0) as own:
                stored = stores(connect(own.address))
            os._exit(not stored)
        assert succeeds(child)
""")


def test_a_workers_own_server_delivers_its_events_when_the_worker_ends(run_program, tmp_path):
    run_program("""
def work():
    server = memglass.Server(port=0, audit=dict(log="log"), snapshot="saved")
    server.start()
    assert stores(connect(server.address))

worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
assert worker.exitcode == 0
""")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log", "saved"]
    assert len((tmp_path / "log").read_text().splitlines()) == 1


def test_a_plugin_may_fork_while_the_server_starts(run_program):
    run_program("""
class Plugin:
    def __init__(self):
        fork = multiprocessing.get_context("fork")
        fork.Process(target=time.sleep, args=[15], daemon=True).start()

    def on_events(self, events):
        pass

with memglass.Server(port=0, plugins=[Plugin]) as server:
    assert stores(connect(server.address))
assert socket.socket().connect_ex(server.address) != 0
""")
