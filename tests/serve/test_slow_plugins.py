"""A slow plugin holds up no request, and loses nothing while the spill file has room."""

import os
import resource
import signal
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from memglass import machine
from memglass.audit import delivery
from serve.helpers import limit, write_many
from serve.recorder import Recorder
from support.process import wait_until

SMALLEST = {"queue_size": "256k"}

# It takes nothing until the file `go` exists, and says at the end what it had.
COUNTER = """
import os, time

class Counter:
    events = missed = 0

    def on_events(self, events):
        while not os.path.exists("go"):
            time.sleep(0.01)
        time.sleep(float(os.environ.get("PAUSE", 0)))
        self.events += len(events)

    def on_gap(self, missed):
        self.missed += missed

    def close(self):
        print("had", self.events, "and missed", self.missed, flush=True)
"""


@pytest.fixture
def stuck():
    recorder = Recorder()
    recorder.gate.clear()
    yield recorder
    recorder.gate.set()


@pytest.fixture
def launch_counter(launch, tmp_path):
    (tmp_path / "counter.py").write_text(COUNTER)
    (tmp_path / "memglass.toml").write_text(
        '[[plugins]]\nplugin = "counter:Counter"\nqueue_size = "256k"'
    )
    return lambda **options: launch("--config", "memglass.toml", cwd=tmp_path, **options)


def catch_up(server, recorder):
    recorder.gate.set()
    server.drain()


def assert_accounts_for(recorder, count):
    """Each of `write_many`'s keys is in its place, or within a gap in that place."""
    expected = list(range(count))
    for position, size in recorder.gaps:
        del expected[position : position + size]
    assert [event.key for event in recorder.events] == [f"key:{number}" for number in expected]
    assert len(recorder.events) + recorder.missed == count


def open_files_in(directory):
    found = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            if descriptor.readlink().parent == directory:
                found.append(descriptor)
    return found


def test_a_stuck_plugin_holds_up_nothing_and_then_has_everything_in_order(
    make_server, make_wire, stuck, caplog
):
    server = make_server(plugins=[{"plugin": stuck, **SMALLEST}])
    write_many(make_wire(server), 100_000)
    assert stuck.events == []
    wait_until(lambda: server.stats()["audit_waits"] != "0")
    catch_up(server, stuck)

    assert stuck.missed == 0
    assert_accounts_for(stuck, 100_000)
    assert (server.stats()["audit_lag"], server.stats()["audit_missed"]) == ("0", "0")
    assert "began to wait on disk" in caplog.text


def test_expiry_does_not_wait_for_a_stuck_plugin(make_server, make_wire, stuck):
    server = make_server(plugins=[{"plugin": stuck, "ops": ["expire"], **SMALLEST}])
    wire = make_wire(server)
    wire.send(b"".join(b"set %d 0 60 1 noreply\r\nv\r\n" % number for number in range(20_000)))
    assert wire.ask("mn") == "MN"
    server.advance(61)
    assert server.stats()["curr_items"] == "0"
    catch_up(server, stuck)
    assert (len(stuck.events), stuck.missed) == (20_000, 0)


def test_one_write_that_evicts_thousands_loses_nothing(make_server, make_wire, stuck):
    entry = {"plugin": stuck, "ops": ["evict"], **SMALLEST}
    server = make_server(plugins=[entry], memory="8m", max_item_size="4m")
    wire = make_wire(server)
    write_many(wire, 200_000)
    before = wire.stat("evictions")
    wire.set("large", b"x" * 3_000_000)
    evictions = wire.stat("evictions")
    assert evictions - before > 20_000
    catch_up(server, stuck)
    assert (len(stuck.events), stuck.missed) == (evictions, 0)


def test_the_file_is_private_nameless_and_given_back(make_server, make_wire, stuck, tmp_path):
    server = make_server(plugins=[{"plugin": stuck, **SMALLEST}], spill_dir=tmp_path)
    write_many(make_wire(server), 30_000)
    [file] = open_files_in(tmp_path)
    wait_until(lambda: file.stat().st_size > 2_000_000)
    assert (stat.S_IMODE(file.stat().st_mode), file.stat().st_nlink) == (0o600, 0)
    assert int(server.stats()["audit_spilled_bytes"]) > 1_900_000

    catch_up(server, stuck)
    wait_until(lambda: file.stat().st_size == 0)
    server.stop()
    assert open_files_in(tmp_path) == []


@pytest.mark.parametrize(
    ("settings", "entry", "cause"),
    [
        ({"spill_size": "2m"}, {}, "has reached spill_size"),
        ({"spill_size": 0}, {}, "events missed"),
        ({"spill_dir": os.devnull}, {}, "cannot write to spill_dir /dev/null"),
        ({}, {"overflow": "drop"}, "events missed"),
    ],
)
def test_what_has_nowhere_to_wait_is_counted_exactly(
    make_server, make_wire, stuck, caplog, settings, entry, cause
):
    server = make_server(plugins=[{"plugin": stuck, **SMALLEST, **entry}], **settings)
    wire = make_wire(server)
    write_many(wire, 50_000)
    catch_up(server, stuck)

    assert_accounts_for(stuck, 50_000)
    assert int(server.stats()["audit_missed"]) == stuck.missed > 0
    assert (server.stats("audit")["0:waits"] != "0") == (settings == {"spill_size": "2m"})
    wait_until(lambda: caplog.text.count(cause) == 1)

    wire.set("later", "value")
    server.drain()
    assert stuck.events[-1].key == "later"


@pytest.mark.parametrize(
    ("spare", "settings", "most", "said"),
    [
        (4 << 20, {}, 2 << 20, "may take 2MiB besides -m"),
        (4 << 20, {"spill_size": "1g"}, 2 << 20, "may take 2MiB besides -m"),
        (-1, {}, 0, "with none to spare"),
        (1 << 30, {}, 64 << 20, "may take 64MiB besides -m"),
        (1 << 30, {"spill_size": "100m"}, 100 << 20, "may take 100MiB besides -m"),
    ],
)
def test_a_file_in_memory_takes_only_what_is_spare_and_says_so(
    make_server, make_wire, stuck, caplog, monkeypatch, spare, settings, most, said
):
    needed = (64 << 20) + machine.MEMORY_OVERHEAD + (256 << 10)
    monkeypatch.setattr(machine, "cgroup_limits", lambda root: [needed + spare])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        plugins = [{"plugin": stuck, **SMALLEST}]
        server = make_server(memory="64m", plugins=plugins, spill_dir=directory, **settings)
        write_many(make_wire(server), 50_000)
        assert sum(file.stat().st_size for file in open_files_in(Path(directory))) <= most
        catch_up(server, stuck)

    assert_accounts_for(stuck, 50_000)
    assert (stuck.missed > 0) == (spare < 1 << 30)
    assert said in caplog.text


def test_a_stuck_plugin_that_filled_the_file_makes_way(make_server, make_wire, stuck):
    late = Recorder()
    late.gate.clear()
    entries = [
        {"plugin": stuck, "keys": ["first:*"], **SMALLEST},
        {"plugin": late, "keys": ["key:*"], **SMALLEST},
    ]
    server = make_server(plugins=entries, spill_size="4m")
    wire = make_wire(server)
    write_many(wire, 60_000, prefix=b"first")
    wait_until(lambda: server.stats()["audit_spilled_bytes"] == str(4 << 20))
    write_many(wire, 12_000)
    wait_until(lambda: server.stats("audit")["1:spilled_bytes"] != "0")
    assert int(server.stats()["audit_spilled_bytes"]) <= 4 << 20

    late.gate.set()
    catch_up(server, stuck)
    assert (len(late.events), late.missed) == (12_000, 0)
    assert len(stuck.events) + stuck.missed == 60_000


def test_a_failing_disk_is_logged_and_counted(launch_counter, make_wire, tmp_path):
    """A limit on the file's size fails a write part of the way, as a full disk does."""
    server = launch_counter(preexec_fn=limit(resource.RLIMIT_FSIZE, 500_000))
    wire = make_wire(server)
    write_many(wire, 10_000)
    server.wait_for_log("cannot write the spill file: File too large")
    write_many(wire, 40_000)
    missed = wire.stat("audit_missed")
    assert missed >= 40_000 - 1000
    (tmp_path / "go").touch()
    assert server.stop() == 0
    assert f"had {50_000 - missed} and missed {missed}" in server.log


def test_a_stop_waits_for_as_long_as_a_plugin_keeps_working(
    make_server, make_wire, monkeypatch, caplog
):
    monkeypatch.setattr(delivery, "CLOSE_SECONDS", 0)
    monkeypatch.setattr(delivery, "LEAST_PATIENCE_SECONDS", 1)
    monkeypatch.setattr(delivery, "STOP_REPORT_SECONDS", 0.2)
    slow = Recorder(pause=0.05)
    server = make_server(plugins=[{"plugin": slow, **SMALLEST}])
    write_many(make_wire(server), 20_000)
    server.stop()
    assert (len(slow.events), slow.missed, slow.closed) == (20_000, 0, 1)
    assert "the stop is waiting for" in caplog.text


def test_a_stop_gives_up_on_a_hung_plugin_and_counts_what_is_left(
    make_server, make_wire, stuck, monkeypatch, caplog
):
    monkeypatch.setattr(delivery, "CLOSE_SECONDS", 0)
    monkeypatch.setattr(delivery, "LEAST_PATIENCE_SECONDS", 0.1)
    server = make_server(plugins=[{"plugin": stuck, **SMALLEST}])
    write_many(make_wire(server), 20_000)
    server.stop()
    stuck.gate.set()
    wait_until(lambda: stuck.closed)
    assert_accounts_for(stuck, 20_000)
    assert (
        f"not delivered: {stuck.missed}, and in its last call: {len(stuck.events)}" in caplog.text
    )


@pytest.mark.slow
def test_a_second_signal_bounds_a_long_stop(launch_counter, make_wire, tmp_path):
    (tmp_path / "go").touch()
    server = launch_counter(env={"PAUSE": "0.2"})
    write_many(make_wire(server), 200_000)
    server.popen.send_signal(signal.SIGINT)
    assert server.stop() == 0
    had, missed = map(int, server.wait_for_log(r"had (\d+) and missed (\d+)").groups())
    assert missed > 0
    assert had + missed == 200_000
