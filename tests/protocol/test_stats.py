"""`stats` has memcached's names and meanings."""

import os
import re
import time
from collections import Counter

import pytest

from support.process import wait_until

COUNTERS = re.compile(r"cmd_\w+|\w+_(hits|misses|badval)|total_items|store_too_large")


def counters(wire):
    fields = wire.stats().items()
    return Counter({name: int(count) for name, count in fields if COUNTERS.fullmatch(name)})


@pytest.mark.parametrize(
    ("request_", "counted"),
    [
        ("get k none k", "cmd_get cmd_get cmd_get get_hits get_hits get_misses"),
        ("gat 0 k none", "cmd_touch cmd_touch touch_hits touch_misses"),
        ("touch k 0", "cmd_touch touch_hits"),
        ("touch none 0", "cmd_touch touch_misses"),
        ("mg k", "cmd_get get_hits"),
        ("mg k T0", "cmd_touch touch_hits"),
        ("mg none T0", "cmd_get get_misses"),
        ("mg none N0", "cmd_get get_hits total_items"),
        ("set k 0 0 1\r\na", "cmd_set total_items"),
        ("add k 0 0 1\r\na", "cmd_set"),
        ("replace none 0 0 1\r\na", "cmd_set"),
        ("append k 0 0 1\r\na", "cmd_set total_items"),
        ("cas k 0 0 1 500\r\na", "cmd_set cas_hits total_items"),
        ("cas k 0 0 1 499\r\na", "cmd_set cas_badval"),
        ("cas none 0 0 1 500\r\na", "cmd_set cas_misses"),
        pytest.param(f"set k 0 0 2000000\r\n{'a' * 2000000}", "store_too_large", id="too large"),
        ("incr k 1", "incr_hits"),
        ("incr none 1", "incr_misses"),
        ("decr k 1", "decr_hits"),
        ("ma none MD", "decr_misses"),
        ("delete k", "delete_hits"),
        ("delete none", "delete_misses"),
        ("mg none N0 T0", "cmd_touch touch_hits total_items"),
        ("md k x", "delete_hits total_items"),
        ("md k I", ""),
        ("md k C499", "delete_misses"),
        ("flush_all", "cmd_flush"),
    ],
)
def test_what_each_command_counts(wire, request_, counted):
    assert wire.ask("ms k 1 E500", "5") == "HD"
    before = counters(wire)

    wire.send(f"{request_}\r\nmn\r\n")
    wire.lines(until="MN")
    assert counters(wire) - before == Counter(counted.split())


def test_uptime_starts_at_2_as_in_memcached(wire):
    assert wire.stat("uptime") >= 2


def test_the_process_and_its_settings(make_server, make_wire):
    server = make_server(memory="32m", threads=3, max_connections=50, max_item_size="2m")
    wire = make_wire(server)
    server.advance(1000)

    stats = wire.stats()
    assert int(stats["pid"]) == os.getpid()
    assert 1000 <= int(stats["uptime"]) < 1060
    assert int(stats["time"]) == pytest.approx(time.time() + 1000, abs=5)
    assert (stats["version"], stats["threads"], stats["max_connections"]) == ("1.6.45", "3", "50")
    assert int(stats["limit_maxbytes"]) == 32 * 2**20
    assert wire.stats("settings").items() >= {
        ("maxbytes", str(32 * 2**20)),
        ("maxconns", "50"),
        ("tcpport", str(server.address[1])),
        ("num_threads", "3"),
        ("item_size_max", str(2 * 2**20)),
        ("evictions", "on"),
        ("cas_enabled", "yes"),
    }


def test_bytes_follows_the_items(wire):
    wire.set("k", bytes(5000))
    assert 5001 < wire.stat("bytes") < 5100
    wire.set("k", bytes(1000))
    assert 1001 < wire.stat("bytes") < 1100
    assert wire.ask("delete k") == "DELETED"
    assert wire.stat("bytes") == 0


def test_expired_unfetched_leaves_out_what_was_read(server, wire):
    for key in "abc":
        wire.set(key, "1", exptime=10)
    assert wire.get("a") == b"1"
    server.advance(11)

    assert (wire.stat("expired_unfetched"), wire.stat("curr_items")) == (2, 0)


def test_connections_and_traffic(server, wire, make_wire):
    before = {
        name: wire.stat(name) for name in ("total_connections", "bytes_read", "bytes_written")
    }
    with make_wire(server) as other:
        other.set("k", bytes(100_000))
        assert other.get("k")
        assert wire.stat("curr_connections") == 2
        port = other.socket.getsockname()[1]
        assert f"tcp:127.0.0.1:{port}" in wire.stats("conns").values()

    wait_until(lambda: wire.stat("curr_connections") == 1)
    assert wire.stat("total_connections") == before["total_connections"] + 1
    assert wire.stat("bytes_read") > before["bytes_read"] + 100_000
    assert wire.stat("bytes_written") > before["bytes_written"] + 100_000


def test_reset_clears_counters_and_keeps_the_items(wire):
    wire.set("k", "a")
    assert wire.get("k") == b"a"
    assert wire.get("none") is None

    assert wire.ask("stats reset") == "RESET"
    assert counters(wire).total() == 0
    assert wire.stat("curr_items") == 1


def total(stats, field):
    return sum(int(value) for name, value in stats.items() if name.endswith(f":{field}"))


def test_the_figures_for_each_size_class_add_up(make_server, make_wire):
    wire = make_wire(make_server(memory="8m", compression=False))
    for n in range(3000):
        wire.set(f"k{n}", bytes([10, 300, 12_000][n % 3]))

    items, slabs = wire.stats("items"), wire.stats("slabs")
    assert total(items, "number") == wire.stat("curr_items")
    assert total(items, "evicted") == wire.stat("evictions") > 0
    assert total(slabs, "used_chunks") + total(slabs, "free_chunks") == total(slabs, "total_chunks")
    assert int(slabs["active_slabs"]) == sum(name.endswith(":chunk_size") for name in slabs)
    assert wire.stat("bytes") <= int(slabs["total_malloced"]) <= 8 * 2**20


def test_the_fields_that_memcached_exporter_reads(wire):
    wire.set("k", "a")
    cas = wire.gets("k").cas
    assert [wire.store("cas", "k", "b", cas=cas) for _ in range(2)] == ["STORED", "EXISTS"]

    stats, slabs = wire.stats(), wire.stats("slabs")
    assert [total(slabs, field) for field in ("cmd_set", "cas_hits", "cas_badval")] == [3, 1, 1]
    assert re.fullmatch(r"\d+\.\d{6}", stats["rusage_user"])
    assert re.fullmatch(r"\d+\.\d{6}", stats["rusage_system"])
    # It takes a name with a colon for the field of a size class.
    assert [name for name in stats if ":" in name] == []
