"""What a full cache keeps, and what it survives."""

import os
import random

import pytest

MIB = 2**20


def serve_pages(wire, chance, total_bytes, size=2000):
    """Look-aside reads of popular pages, until so many bytes of them have missed."""
    while total_bytes > 0:
        keys = {f"page:{int(200_000 ** chance.random())}" for _ in range(100)}
        wire.send(f"get {' '.join(keys)}\r\n")
        for key in keys - set(wire.items()):
            wire.send(b"set %s 0 0 %d noreply\r\n%s\r\n" % (key.encode(), size, os.urandom(size)))
            total_bytes -= size


@pytest.fixture
def site(make_server, make_wire):
    wire, chance = make_wire(make_server(memory="32m")), random.Random(1)
    serve_pages(wire, chance, 48 * MIB)
    return wire, lambda total_bytes: serve_pages(wire, chance, total_bytes)


def test_a_lock_has_one_holder(site):
    wire, serve = site
    for turn in range(12):
        locks = [f"lock:{turn}:{number}" for number in range(200)]
        assert {wire.store("add", lock, "1", exptime=600) for lock in locks} == {"STORED"}
        serve(8 * MIB)
        assert {wire.ask(f"delete {lock}") for lock in locks} == {"DELETED"}


def test_a_few_large_values_in_regular_use_stay(site):
    wire, serve = site
    reports = {f"report:{number}": os.urandom(200_000) for number in range(5)}
    for key, value in reports.items():
        wire.set(key, value)
    for _ in range(6):
        serve(8 * MIB)
        assert [key for key, value in reports.items() if wire.get(key) != value] == []


@pytest.mark.parametrize(("memory", "size"), [("-m2", 900_000), ("-m64 -I32m", 30_000_000)])
def test_a_placeholder_that_finds_no_room_does_not_stop_the_server(memory, size, launch, make_wire):
    wire, numbers = make_wire(launch("-M", *memory.split())), iter(range(10**6))
    for filler in (20_000, 1000, 0):
        while wire.store("set", f"k{next(numbers):05}", bytes(filler)) == "STORED":
            pass
    for number in range(200):
        assert wire.ask(f"mg n{number:05} N30") == "EN"
    assert wire.store("set", "large", bytes(size)).startswith("SERVER_ERROR out of memory")

    assert wire.ask("size").startswith("SIZE ")


def test_a_cache_that_may_not_evict_does_not_outgrow_its_limit(make_server, make_wire):
    """Each smaller version leaves a hole, which a new item would fit."""
    wire = make_wire(make_server(memory="8m", evictions=False))
    stored = next(n for n in range(9000) if wire.store("set", f"k:{n}", bytes(1000)) != "STORED")
    for number in range(stored):
        assert wire.store("set", f"k:{number}", bytes(700)) == "STORED"
        wire.store("set", f"new:{number}", bytes(1000))
    assert wire.stat("bytes") < wire.stat("limit_maxbytes")
