"""Listing the keys, and watching changes, in memcached's line formats."""

import re
from urllib.parse import unquote

import pytest


def load(wire, keys):
    wire.send("".join(f"set {key} 0 0 1 noreply\r\na\r\n" for key in keys))
    assert wire.ask("mn") == "MN"


def metadump(wire, which="hash"):
    assert wire.ask(f"lru_crawler metadump {which}") == "OK"
    return [dict(field.split("=") for field in line.split()) for line in wire.lines()]


def test_a_metadump_line(wire):
    assert wire.ask("ms a=b%男 1 T100 F7 E500", "a") == "HD"
    now = wire.stat("time")

    assert wire.ask("lru_crawler metadump all") == "OK"
    line = b"".join(iter(lambda: wire.read(1), b"\n")).decode()
    fields = re.fullmatch(
        r"key=(\S+) exp=(\d+) la=(\d+) cas=500 fetch=no cls=\d+ size=\d+ flags=7 ", line
    )
    assert fields, line
    assert fields[1] == "a%3Db%25%E7%94%B7"
    assert (int(fields[2]), int(fields[3])) == pytest.approx((now + 100, now), abs=2)
    assert wire.read(5) == b"END\r\n"
    assert wire.ask("mn") == "MN"


@pytest.mark.parametrize("which", ["all", "hash"])
def test_dumps_list_every_live_key_once(server, wire, which):
    load(wire, ["flushed"])
    assert wire.ask("flush_all") == "OK"
    keys = [f"key:{n:05}" for n in range(20_000)]
    load(wire, keys)
    wire.set("expired", "a", exptime=-1)

    assert sorted(unquote(item["key"]) for item in metadump(wire, which)) == keys
    assert wire.ask(f"lru_crawler mgdump {which}") == "OK"
    assert sorted(wire.lines(until="EN")) == [f"mg {key}" for key in keys]


def test_dumps_of_one_size_class(wire):
    load(wire, ["a", "b", "c"])
    wire.set("large", bytes(5000))
    classes = {item["key"]: item["cls"] for item in metadump(wire)}

    assert [item["key"] for item in metadump(wire, classes["large"])] == ["large"]
    wire.send(f"stats cachedump {classes['large']} 0\r\n")
    assert wire.lines() == ["ITEM large [5000 b; 0 s]"]
    wire.send(f"stats cachedump {classes['a']} 2\r\n")
    assert len(wire.lines()) == 2


@pytest.mark.parametrize("command", ["stats cachedump 20 0", "lru_crawler metadump 20,21"])
def test_a_dump_of_an_empty_class_scans_nothing(wire, command):
    load(wire, [f"key:{n}" for n in range(1000)])
    yields = wire.stat("conn_yields")

    wire.send(f"{command}\r\n")
    assert wire.lines() in ([], ["OK"])
    # A scan of the index would take many turns.
    assert wire.stat("conn_yields") == yields


def test_a_dump_of_a_rare_class_reads_only_the_shards_that_hold_it(make_server, make_wire):
    wire = make_wire(make_server(memory="256m", threads=4))
    load(wire, [f"key:{n}" for n in range(1000)])
    wire.set("large", bytes(5000))
    start = wire.stat("conn_yields")
    classes = {item["key"]: item["cls"] for item in metadump(wire)}
    after_all = wire.stat("conn_yields")

    assert [item["key"] for item in metadump(wire, classes["large"])] == ["large"]
    assert wire.stat("conn_yields") - after_all < (after_all - start) / 8


def test_a_dump_that_nobody_reads_stalls_no_one_and_survives_growth(server, wire, make_wire):
    # Some 25 MB of lines, far more than the sockets hold.
    old = [f"{n:0200}" for n in range(100_000)]
    load(wire, old)
    reader = make_wire(server)
    assert reader.ask("lru_crawler mgdump hash") == "OK"

    load(wire, [f"new:{n}" for n in range(200_000)])
    assert set(reader.lines(until="EN")) >= {f"mg {key}" for key in old}


@pytest.fixture
def watch(make_wire):
    """`watch(server, kinds)` returns a function that reads a line, less its time and number."""

    def start(server, kinds):
        watcher = make_wire(server)
        assert watcher.ask(f"watch {kinds}") == "OK"
        return lambda: re.fullmatch(r"ts=\d+\.\d+ gid=\d+ (.*)", watcher.line())[1]

    return start


def test_watch_mutations(server, wire, watch):
    next_line = watch(server, "mutations")
    wire.set("a,b", "hello")
    assert wire.store("add", "a,b", "hi") == "NOT_STORED"

    line = r"type=item_store key=a%2Cb status={} cmd={} ttl=0 clsid=\d+ cfd=\d+ size={}"
    assert re.fullmatch(line.format("stored", "set", 5), next_line())
    assert re.fullmatch(line.format("not_stored", "add", 2), next_line())


def test_watch_deletions(server, wire, watch):
    next_line = watch(server, "deletions")
    wire.set("k", "hello")
    assert wire.ask("delete none") == "NOT_FOUND"
    assert wire.ask("delete k") == "DELETED"

    assert re.fullmatch(r"type=deleted key=k cmd=delete clsid=\d+ size=5", next_line())


def test_watch_names_the_command_that_deleted(server, wire, watch):
    next_line = watch(server, "deletions")
    for command in ["md", "delete", "md"]:
        assert wire.ask("ms k 1", "a") == "HD"
        wire.ask(f"{command} k")
        assert f" cmd={command} " in next_line()


def test_watch_shows_a_counter_only_when_it_is_created(server, wire, make_wire):
    watcher = make_wire(server, timeout=5)
    assert watcher.ask("watch mutations") == "OK"
    replies = [wire.ask(line) for line in ["ma n", "ma n N0 J10", "ma n N0", "ma m N60 MD"]]
    assert replies == ["NF", "HD", "HD", "HD"]

    line = r"\S+ gid={} type=item_store key={} status=stored cmd=add ttl={} \S+ \S+ size={}"
    assert re.fullmatch(line.format(1, "n", 0, 2), watcher.line())
    assert re.fullmatch(line.format(2, "m", 60, 1), watcher.line())


def test_watch_evictions(make_server, make_wire, watch):
    server = make_server(memory="4m")
    next_line = watch(server, "evictions")
    wire = make_wire(server)
    for n in range(100):
        wire.set(f"k{n}", bytes(100_000))

    line = r"type=eviction key=k\d+ fetch=no ttl=-1 la=\d+ clsid=\d+ size=100000"
    assert re.fullmatch(line, next_line())


@pytest.mark.parametrize("kinds", ["fetchers", ""])
def test_watch_fetchers(server, wire, watch, kinds):
    wire.set("a,b", "hello")
    wire.set("old", "x", exptime=5)
    server.advance(6)
    next_line = watch(server, kinds)
    wire.set("unread", "x")
    wire.send("get a,b none old\r\nmg a,b\r\nflush_all\r\ngat 0 a,b\r\n")

    found = r"type=item_get key=a%2Cb status=found clsid=[1-9]\d* cfd=\d+ size=5"
    missed = r"type=item_get key={} status={} clsid=0 cfd=\d+ size=0"
    assert re.fullmatch(found, next_line())
    assert re.fullmatch(missed.format("none", "not_found"), next_line())
    assert re.fullmatch(missed.format("old", "expired"), next_line())
    assert re.fullmatch(found, next_line())
    assert re.fullmatch(missed.format("a%2Cb", "flushed"), next_line())


def test_watch_keeps_a_connections_reads_and_writes_in_order(server, wire, watch):
    both, writes = watch(server, "fetchers mutations"), watch(server, "mutations")
    wire.send("get k\r\nset k 0 0 1\r\nx\r\nget k\r\n")

    statuses = [both().split()[2] for _ in range(3)]
    assert statuses == ["status=not_found", "status=stored", "status=found"]
    assert writes().startswith("type=item_store ")


def test_watch_takes_several_kinds(server, wire, watch):
    next_line = watch(server, "deletions mutations")
    wire.set("k", "a")
    assert wire.ask("delete k") == "DELETED"

    assert [next_line().split()[0] for _ in range(2)] == ["type=item_store", "type=deleted"]


@pytest.mark.parametrize("kind", ["sysevents", "connevents"])
def test_other_kinds_of_watch_name_the_ones_on_offer(wire, kind):
    assert re.match(r"CLIENT_ERROR .*mutations", wire.ask(f"watch {kind}"))
    assert wire.ask("mn") == "MN"
