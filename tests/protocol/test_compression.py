"""A full cache compresses cold values, and no client can tell."""

import json
from zlib import crc32

import pytest

from support import binary
from support.binary import Op
from support.process import wait_until
from support.records import product

# About 3,500 of them fill 4 MiB.
COUNT = 7000


def taken(wire):
    pages = int(wire.stats("slabs")["total_malloced"])
    return pages + wire.stat("hash_bytes")


def offer(wire, count=COUNT, waits=True):
    """Store products, no faster than they can be compressed."""
    for start in range(0, count, 100):
        values = {number: product(number) for number in range(start, start + 100)}
        wire.send(
            b"".join(
                b"set product:%d 7 900 %d noreply\r\n%s\r\n" % (number, len(value), value)
                for number, value in values.items()
            )
        )
        if waits:
            wait_until(lambda: taken(wire) < 0.84 * wire.stat("limit_maxbytes"))


def held(wire, count=COUNT):
    wire.send(f"get {' '.join(f'product:{number}' for number in range(count))}\r\n")
    items = wire.items()
    assert all(item.value == product(int(key.split(":")[1])) for key, item in items.items())
    return len(items)


@pytest.fixture
def server(make_server, make_wire):
    server = make_server(memory="4m")
    offer(make_wire(server))
    return server


def test_values_are_compressed_in_place_of_being_evicted(wire):
    assert (held(wire), wire.stat("evictions")) == (COUNT, 0)
    assert wire.stat("compression_saved_bytes") > wire.stat("limit_maxbytes") / 2
    assert wire.stat("decompressions") >= wire.stat("compressed_items") > COUNT / 2
    assert wire.stat("dictionaries") == 1


def test_a_peek_gives_the_checksum_of_the_plain_value(wire):
    large = product(0) * 100
    wire.set("large", large)
    values = {"large": large} | {f"product:{n}": product(n) for n in range(0, COUNT, 50)}
    for key, value in values.items():
        item = json.loads(wire.ask(f"peek {key}").removeprefix("PEEK "))["item"]
        assert (item["size"], item["checksum"]) == (len(value), crc32(value))


def test_it_can_be_turned_off(make_server, make_wire):
    wire = make_wire(make_server(memory="4m", compression=False))
    offer(wire, waits=False)
    assert held(wire) < COUNT * 0.7
    assert wire.stat("compression_attempts") == 0


def test_every_protocol_shows_what_was_stored(server, wire, make_wire):
    value, before = product(1), wire.stat("decompressions")

    assert wire.ask("mg product:1 s f") == f"HD s{len(value)} f7"
    assert binary.ask(make_wire(server), binary.request(Op.GET, "product:1")).value == value
    assert wire.gets("product:1").value == value
    assert wire.stat("decompressions") == before + 2
    assert wire.ask("me product:1").endswith(f" size={32 + len('product:1') + len(value)}")


def test_a_token_from_before_the_compression_still_holds(make_server, make_wire):
    wire = make_wire(make_server(memory="4m"))
    wire.set("product:first", product(0), exptime=900)
    token = wire.gets("product:first").cas
    offer(wire)
    before = wire.stat("decompressions")

    assert wire.gets("product:first").cas == token
    assert wire.stat("decompressions") == before + 1
    assert 800 < int(wire.ask("mg product:first t").removeprefix("HD t")) <= 900
    assert wire.store("cas", "product:first", "new", cas=token) == "STORED"


def test_compressing_is_no_event(wire):
    wire.send("explain product:1\r\n")
    lines = list(iter(wire.line, "END"))
    assert f'"size":{len(product(1))}' in lines[0]
    assert all('"op":"set"' in line for line in lines[1:])


def test_a_flush_discards_the_dictionary(wire):
    assert wire.ask("flush_all") == "OK"
    wait_until(lambda: wire.stat("dictionary_bytes") == 0)


def test_a_warm_restart_keeps_a_compressed_cache(make_server, make_wire, tmp_path):
    settings = {"memory": "4m", "snapshot": tmp_path / "cache"}
    first = make_server(**settings)
    offer(make_wire(first))
    first.stop()

    assert held(make_wire(make_server(**settings))) == COUNT
