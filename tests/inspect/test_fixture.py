"""The `memglass_server` fixture, as another project would meet it."""

import re
import subprocess
import sys
from contextlib import closing

import pytest
from pymemcache.client.base import Client

from memglass.testing import RecordingServer

THEIR_TESTS = """
import pytest
from pymemcache.client.base import Client

pytestmark = pytest.mark.memglass(memory="8m", max_connections=50)

@pytest.mark.parametrize("turn", range(2))
def test_fresh(memglass_server, turn):
    assert memglass_server.events == []
    assert Client(memglass_server.address).add("k", b"x", noreply=False)

@pytest.mark.memglass(memory="16m")
def test_the_nearest_marker_wins(memglass_server):
    stats = memglass_server.stats()
    assert (stats["limit_maxbytes"], stats["max_connections"]) == (str(16 << 20), "50")

@pytest.mark.memglass(memroy="16m")
def test_misspelt(memglass_server):
    pass
"""


def run_pytest(directory, source):
    (directory / "test_theirs.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", "--strict-markers", "-p", "no:locust"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout


def test_installing_memglass_registers_it(tmp_path):
    output = run_pytest(tmp_path, THEIR_TESTS)

    assert "3 passed, 1 error" in output
    assert re.search(r"^E .*memroy.*memory", output, re.MULTILINE)


def test_advance_expires_keys_without_sleeping(memglass_server, make_wire):
    wire = make_wire(memglass_server)
    wire.set("k", "x", exptime=3600)

    memglass_server.advance(3500)
    assert wire.get("k") == b"x"
    memglass_server.advance(101)

    assert [event.op for event in memglass_server.events] == ["set", "expire"]
    assert wire.get("k") is None


@pytest.mark.parametrize("listen", ["127.0.0.1:0", None])
def test_a_client_finds_the_server_by_its_location(tmp_path, listen):
    where = {"listen": listen} if listen else {"socket": tmp_path / "socket"}
    with RecordingServer(**where) as server, closing(Client(server.location)) as client:
        assert client.set("k", b"x", noreply=False)
        assert [event.key for event in server.events] == ["k"]


def test_each_server_has_its_own_clock(memglass_server, make_wire):
    with RecordingServer() as other:
        wire = make_wire(other)
        wire.set("k", "x", exptime=60)
        memglass_server.advance(3600)
        assert wire.get("k") == b"x"


@pytest.mark.parametrize("line", ["advance 100", "debugtime 100"])
def test_no_client_can_move_the_clock(memglass_server, make_wire, line):
    assert make_wire(memglass_server).ask(line) == "ERROR"


def test_events_are_complete_as_soon_as_the_reply_is_in(memglass_server, make_wire):
    wire = make_wire(memglass_server)
    for count in range(1, 101):
        wire.set("k", "x")
        assert len(memglass_server.events) == count
    memglass_server.clear_events()
    assert memglass_server.events == []


@pytest.mark.parametrize("given", [lambda one: [one], lambda one: one], ids=["list", "alone"])
def test_other_plugins_run_beside_the_recorder_and_events_outlast_the_server(make_wire, given):
    seen = []

    class Plugin:
        def on_events(self, events):
            seen.extend(events)

    with RecordingServer(plugins=given(Plugin())) as server:
        make_wire(server).set("k", "x")

    assert [event.key for event in seen] == ["k"]
    assert server.events == seen


def test_projects_that_do_not_use_it_load_nothing_large():
    check = "import sys, memglass.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"click", "rich", "prometheus_client"} & set(loaded)


TESTS_WITH_FILES = """
import pytest

pytestmark = pytest.mark.memglass("base.toml")

@pytest.mark.memglass(memory="16m")
def test_keywords_win_over_the_file(memglass_server):
    stats = memglass_server.stats()
    assert (stats["limit_maxbytes"], stats["max_connections"]) == (str(16 << 20), "50")

@pytest.mark.memglass("other.toml")
def test_the_nearest_file_wins(memglass_server):
    assert memglass_server.stats()["max_connections"] == "60"

@pytest.mark.memglass("absent.toml")
def test_absent(memglass_server):
    pass

@pytest.mark.memglass("base.toml", "other.toml")
def test_two_files(memglass_server):
    pass
"""


def test_the_marker_loads_a_file(tmp_path):
    (tmp_path / "base.toml").write_text('memory = "8m"\nmax_connections = 50\n')
    (tmp_path / "other.toml").write_text("max_connections = 60\n")

    output = run_pytest(tmp_path, TESTS_WITH_FILES)

    assert "2 passed, 2 errors" in output
    assert re.search(r"^E .*absent.toml", output, re.MULTILINE)
