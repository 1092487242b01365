"""`Server` and the fixture in a program that gevent has patched, as Locust does."""

import subprocess
import sys

import pytest

PATCH = "from gevent import monkey; monkey.patch_all()\n"
IMPORT = "from memglass.testing import RecordingServer\n"
START = """
import time

class Slow:
    def on_events(self, events):
        time.sleep(0.05)
        raise ValueError("this is logged")

server = RecordingServer(metrics_port=0, plugins=[Slow], audit={"log": "log"}, snapshot="saved")
server.start()
"""
USE = """
import gevent, urllib.request
from pymemcache.client.base import Client

def write(number):
    assert Client(server.address).set(str(number), b"x", noreply=False)

writers = [gevent.spawn(write, number) for number in range(20)]
while not all(writer.ready() for writer in writers):
    assert not server.wait(0.05)  # Waiting lets the other greenlets run.
assert len(server.events) == 20
health = urllib.request.build_opener(urllib.request.ProxyHandler({}))
assert health.open("http://%s:%d/healthz" % server.metrics_address).read() == b"ok\\n"
server.stop()
print(len(open("log").readlines()))
"""

THEIR_TEST = """
from gevent import monkey
from pymemcache.client.base import Client

def test_it({fixtures}):
    assert monkey.is_module_patched("threading")
    assert Client(memglass_server.address).set("k", b"x", noreply=False)
    assert [event.key for event in memglass_server.events] == ["k"]
"""


def python(*args, cwd):
    command = [sys.executable, *args]
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=30)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "steps",
    [PATCH + IMPORT + START, IMPORT + PATCH + START, IMPORT + START + PATCH],
    ids=["patched before the import", "before the start", "while serving"],
)
def test_a_server(tmp_path, steps):
    assert python("-c", steps + USE, cwd=tmp_path) == "20\n"


@pytest.mark.parametrize(
    ("options", "fixtures"),
    [
        # Locust 2.40's plugin imports all of Locust, and later ones do when `session` is used.
        (["-p", "locust.clients"], "memglass_server"),
        ([], "session, memglass_server"),
        ([], "memglass_server, session"),
    ],
)
def test_the_fixture_beside_locusts_pytest_plugin(tmp_path, options, fixtures):
    (tmp_path / "test_theirs.py").write_text(THEIR_TEST.format(fixtures=fixtures))
    assert "1 passed" in python("-m", "pytest", "-q", *options, cwd=tmp_path)
