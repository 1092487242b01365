"""replace stores only over a live key. More cases are in transcripts/replace.txt."""

import pytest

from support import binary
from support.binary import Op, Status


def replace_in_text(wire, key, value):
    return {"STORED": True, "NOT_STORED": False}[wire.store("replace", key, value)]


def replace_in_meta(wire, key, value):
    return {"HD": True, "NS": False}[wire.ask(f"ms {key} {len(value)} MR", value)]


def replace_in_binary(wire, key, value):
    reply = binary.ask(wire, binary.store(Op.REPLACE, key, value))
    return {Status.OK: True, Status.NOT_FOUND: False}[reply.status]


@pytest.fixture
def server(make_server):
    return make_server(memory="4m", eviction="lru")


@pytest.fixture(params=[replace_in_text, replace_in_meta, replace_in_binary])
def replace(request, server, make_wire):
    """`replace(key, value)` in each protocol, which tells whether it stored."""
    connection = make_wire(server)
    return lambda key, value: request.param(connection, key, value)


def fill(wire, count, size=1000):
    value = "x" * size
    wire.send("".join(f"set fill:{n} 0 0 {size} noreply\r\n{value}\r\n" for n in range(count)))
    assert wire.ask("mn") == "MN"


def never_store(server, wire):
    pass


def expire(server, wire):
    wire.set("k", "old", exptime=10)
    server.advance(10.1)


def evict(server, wire):
    wire.set("k", "old")
    fill(wire, 12_000)


def delete(server, wire):
    wire.set("k", "old")
    assert wire.ask("delete k") == "DELETED"


def flush(server, wire):
    wire.set("k", "old")
    assert wire.ask("flush_all") == "OK"


def flush_later(server, wire):
    wire.set("k", "old")
    assert wire.ask("flush_all 10") == "OK"
    server.advance(10.1)


@pytest.mark.parametrize("remove", [never_store, expire, evict, delete, flush, flush_later])
def test_it_creates_nothing_where_there_is_no_live_key(server, wire, replace, remove):
    remove(server, wire)
    stored_before = wire.stat("total_items")

    assert not replace("k", "new")
    assert wire.get("k") is None
    assert wire.stat("total_items") == stored_before


def test_curr_items_stays_and_total_items_grows(wire, replace):
    wire.set("k", "old")

    assert replace("k", "new")
    assert wire.get("k") == b"new"
    assert (wire.stat("curr_items"), wire.stat("total_items")) == (1, 2)


def test_it_stores_although_another_client_wrote_since_the_read(server, wire, make_wire):
    wire.set("k", "first")
    assert wire.get("k") == b"first"
    make_wire(server).set("k", "second")

    assert wire.store("replace", "k", "third") == "STORED"
    assert wire.get("k") == b"third"


@pytest.mark.parametrize("size", [1000, 50_000, 1_000_000])
def test_making_room_does_not_evict_the_key_being_replaced(wire, replace, size):
    count = 5000
    fill(wire, count)
    assert wire.stat("evictions") > 0
    for _ in range(10):
        # `me` is no access, so the oldest key stays first in line for eviction.
        wire.send("".join(f"me fill:{n}\r\n" for n in range(count)))
        live = [n for n in range(count) if wire.line() != "EN"]
        coldest = f"fill:{live[0]}"

        assert replace(coldest, "y" * size)
        assert wire.get(coldest) == b"y" * size
        assert wire.ask(f"delete {coldest}") == "DELETED"
        fill(wire, count)


def test_the_key_must_be_live_when_the_value_has_arrived(server, wire, make_wire):
    wire.set("k", "old")
    wire.send("replace k 0 0 3\r\nn")
    assert make_wire(server).ask("delete k") == "DELETED"

    assert wire.ask("ew") == "NOT_STORED"
    assert wire.get("k") is None
