"""The plugin hook."""

import sqlite3
from contextlib import closing

import pytest

import memglass
from serve.helpers import EXAMPLES, refusal, write_many
from serve.recorder import Recorder

PRINTER = """
class Printer:
    def __init__(self, prefix="saw"):
        self.prefix = prefix

    def on_events(self, events):
        for event in events:
            print(self.prefix, event.key, flush=True)
"""

HANGER = """
import threading, time

class Hanger:
    def __init__(self):
        threading.Thread(target=time.sleep, args=[60], daemon=False).start()

    def on_events(self, events):
        time.sleep(60)
"""


def test_events_are_typed_and_immutable(make_server, make_wire):
    recorder = Recorder()
    server = make_server(plugins=[recorder], audit={"value_bytes": 2})
    wire = make_wire(server)
    wire.set(b"caf\xe9", "old", flags=1)
    wire.set(b"caf\xe9", b"\x00new", flags=2, exptime=60)
    server.drain()

    first, second = recorder.events
    assert isinstance(second, memglass.StoreEvent)
    assert (second.key, second.key_bytes, second.value_bytes) == ("caf%E9", b"caf\xe9", b"\x00n")
    assert (second.op, second.outcome, second.flags, second.ttl) == ("set", "stored", 2, 60)
    assert (second.previous.cas, second.previous.size, second.findings) == (first.cas, 3, ())
    with pytest.raises(AttributeError):
        second.key = "other"
    with pytest.raises(AttributeError):
        second.previous.flags = 0


def test_each_plugin_has_its_own_filters_and_the_history_has_no_say(make_server, make_wire):
    everything, narrow = Recorder(), Recorder()
    filters = {"keys": ["user:*"], "ops": ["add", "replace"], "outcomes": ["not_stored"]}
    server = make_server(
        plugins=[everything, {"plugin": narrow, **filters}], history={"enabled": False}
    )
    wire = make_wire(server)
    for command, key in [("replace", "user:1"), ("replace", "cart:1"), ("add", "user:2")]:
        wire.store(command, key, "value")
    wire.store("append", "user:3", "value")
    server.drain()
    assert len(everything.events) == 4
    assert [event.key for event in narrow.events] == ["user:1"]


@pytest.mark.parametrize("error", [ValueError("no luck"), SystemExit("no luck")])
def test_a_plugin_that_raises_loses_only_that_batch(make_server, make_wire, caplog, error):
    class Fussy(Recorder):
        def on_events(self, events):
            if events[0].key.startswith("bad"):
                raise error
            self.events += events

        def close(self):
            raise error

    fussy = Fussy()
    server = make_server(plugins=[fussy])
    wire = make_wire(server)
    for key in ("bad:1", "bad:2", "good"):
        wire.set(key, "value")
        server.drain()
    assert [event.key for event in fussy.events] == ["good"]
    assert (server.stats()["audit_missed"], fussy.missed) == ("2", 2)
    server.stop()
    assert caplog.text.count("raised in on_events: no luck") == 1
    assert "raised in close" in caplog.text


def test_a_stop_delivers_what_is_pending_and_then_closes(make_server, make_wire):
    slow = Recorder(pause=0.02)
    server = make_server(plugins=[slow])
    write_many(make_wire(server), 5000)
    server.stop()
    assert (len(slow.events), slow.missed, slow.closed) == (5000, 0, 1)


def test_a_plugin_too_slow_for_the_stop_is_told_the_rest(make_server, make_wire):
    slow = Recorder(pause=0.3)
    server = make_server(
        plugins=[{"plugin": slow, "queue_size": "64m", "overflow": "drop"}], plugin_stop_timeout=0
    )
    write_many(make_wire(server), 50_000)
    server.stop()
    assert slow.missed > 0
    assert (len(slow.events) + slow.missed, slow.closed) == (50_000, 1)


def test_drain_gives_up_on_a_stuck_plugin(make_server, make_wire):
    stuck = Recorder()
    stuck.gate.clear()
    server = make_server(plugins=[stuck])
    make_wire(server).set("key", "value")
    with pytest.raises(TimeoutError, match="Recorder"):
        server.drain(timeout=0.1)
    stuck.gate.set()


def test_a_hung_plugin_cannot_keep_the_process_alive(launch, make_wire, tmp_path):
    (tmp_path / "hanger.py").write_text(HANGER)
    env = {"MEMGLASS_PLUGIN_STOP_TIMEOUT": "0.1"}
    server = launch("--plugin", "hanger:Hanger", "--audit-log", "audit", cwd=tmp_path, env=env)
    make_wire(server).set("key", "value")
    assert server.stop() == 0
    assert (
        "hanger:Hanger did not stop in time; events not delivered: 0, and in its last call: 1"
        in server.log
    )
    assert (tmp_path / "audit").read_text().count("\n") == 1


def test_an_installed_plugin_runs_only_when_named(launch, make_wire, tmp_path):
    (tmp_path / "printer.py").write_text(PRINTER + "print('imported', flush=True)")
    metadata = tmp_path / "printer-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: printer\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[memglass.plugins]\nprint = printer:Printer\n")
    env = {"PYTHONPATH": str(tmp_path)}

    assert "imported" not in launch(env=env).log
    assert "(installed: print)" in refusal("--plugin", "prnt", env=env)
    server = launch("--plugin", "print", env=env)
    make_wire(server).set("key", "value")
    server.wait_for_log("saw key")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no attribute 'Plugin'"),
        ("class Plugin: pass", "no on_events method"),
        ("class Plugin:\n async def on_events(self, events): pass", "on_events is async"),
        ("class Plugin:\n on_events = print\n def __init__(self, url): pass", "'url'"),
        ("raise KeyError('TOKEN')", "KeyError: 'TOKEN'"),
        ("def", "SyntaxError"),
    ],
)
def test_a_plugin_that_cannot_load_stops_the_start(tmp_path, source, message):
    (tmp_path / "broken.py").write_text(source)
    line = refusal("--plugin", "broken:Plugin", cwd=tmp_path)
    assert "cannot load the plugin broken:Plugin" in line
    assert message in line


def test_the_example_plugin_and_configuration(launch, make_wire, tmp_path):
    server = launch(
        *("--config", EXAMPLES / "memglass.toml", "-l", "tag[web]:127.0.0.1,tag[cron]:127.0.0.1"),
        cwd=tmp_path,
        env={"PYTHONPATH": str(EXAMPLES)},
    )
    web, cron = map(make_wire, server.addresses)
    web.set("product:1", "on sale")
    cron.set("product:1", "stale")
    assert cron.store("add", "product:1", "refused") == "NOT_STORED"
    assert server.stop() == 0

    with closing(sqlite3.connect(tmp_path / "writes.db")) as database:
        rows = database.execute("SELECT key, writer, previous_writer FROM writes").fetchall()
    assert rows == [("product:1", "web", None), ("product:1", "cron", "web")]
