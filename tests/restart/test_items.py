"""What a restart keeps of the cache, and what requests see while the items move."""

import json
import os
import random
import signal

from restart.helpers import WARMED, restart
from serve.helpers import write_many
from support.process import wait_until
from support.records import product


def test_an_item_keeps_all_that_a_client_can_see(launch, make_wire):
    server = launch("-l", "tag[shop]:127.0.0.1:0")
    wire = make_wire(server)
    wire.set("key", b"\0\r\n", flags=2**32 - 1, exptime=1000)
    assert [wire.ask("ms IA== 1 b", "x"), wire.ask("md IA== b I")] == ["HD", "HD"]
    before = wire.gets("key")

    restart(server)

    assert wire.gets("key") == before
    assert 900 < int(wire.ask("mg key t").removeprefix("HD t")) <= 1000
    assert wire.ask("mg IA== b") == "HD X W"
    assert wire.store("cas", "key", "new", cas=before.cas) == "STORED"
    assert wire.gets("key").cas > before.cas
    wire.send("explain key\r\n")
    *_, event = (json.loads(line[6:]) for line in wire.lines() if line.startswith("EVENT "))
    assert (event["writer"], event["previous"]["writer"]) == ("shop", "shop")


def test_a_flush_that_is_pending_still_fires(launch, make_wire):
    server = launch()
    wire = make_wire(server)
    wire.set("key", "value")
    assert wire.ask("flush_all 3") == "OK"
    restart(server)
    wait_until(lambda: wire.get("key") is None)


def test_what_is_flushed_or_deleted_during_the_move_stays_gone(launch, make_wire, gate):
    server = launch(*gate.flags, **gate.options)
    wire = make_wire(server)
    write_many(wire, 200_000)
    gate.restart_halfway(server)
    gate.open()
    while "warm_state" not in wire.stats():
        pass
    assert [wire.ask("delete key:0"), wire.store("add", "key:1", "x")] == ["DELETED", "NOT_STORED"]
    assert wire.get("key:0") is None
    assert wire.ask("flush_all") == "OK"
    server.wait_for_log(WARMED)
    assert (wire.get("key:2"), wire.stat("curr_items")) == (None, 0)


def test_a_cache_that_is_full_only_thanks_to_compression_loses_no_key(launch, make_wire):
    server = launch("-m", 32)
    wire, number = make_wire(server), 0
    while wire.stat("compression_saved_bytes") < 40 << 20:
        for number in range(number + 1, number + 101):  # noqa: B020
            wire.set(f"product:{number}", product(number) * 4)
    items = wire.stat("curr_items")
    restart(server)
    assert (wire.stat("curr_items"), wire.stat("evictions")) == (items, 0)


def test_a_smaller_cache_keeps_what_fits(launch, make_wire, file):
    server = launch("--config", file)
    wire = make_wire(server)
    write_many(wire, 40_000, random.Random(1).randbytes(1000))
    file.write_text('memory = "16m"\ncompression = false')
    restart(server)
    assert 12 << 20 < wire.stat("bytes") < 16 << 20
    assert "a restart changed the memory limit from 64 to 16 MiB" in server.log


def test_a_stop_in_the_middle_saves_every_item(launch, make_wire, gate, tmp_path):
    server = launch("-e", tmp_path / "snapshot", *gate.flags, **gate.options)
    write_many(make_wire(server), 100_000)
    child = gate.restart_halfway(server)
    # As systemd does.
    os.kill(child, signal.SIGTERM)
    server.popen.terminate()
    gate.open()
    assert server.popen.wait(30) == 0
    assert make_wire(launch("-e", tmp_path / "snapshot")).stat("curr_items") == 100_000
