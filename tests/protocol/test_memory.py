"""What clients see of expiry on the real clock, of eviction, and of a cache that is full."""

import random
import time

import pytest

from support import binary
from support.binary import Op, Status
from support.process import wait_until

MIB = 2**20
NO_MEMORY = "SERVER_ERROR out of memory storing object"


def fill(wire, mebibytes, prefix="fill", sizes=(10_000,)):
    choose = random.Random(0).choice
    sent = count = 0
    while sent < mebibytes * MIB:
        batch = b"".join(
            b"set %s:%d 0 0 %d noreply\r\n%s\r\n" % (prefix.encode(), count + n, size, bytes(size))
            for n, size in enumerate(choose(sizes) for _ in range(100))
        )
        wire.send(batch)
        sent, count = sent + len(batch), count + 100
    assert wire.ask("mn") == "MN"


def test_an_item_expires_neither_early_nor_over_100_ms_late(wire):
    # Only the client's own clock readings bound each reply, so a slow machine cannot fail this.
    sent_at = time.monotonic()
    wire.set("k", "a", exptime=1)
    stored_by = time.monotonic()

    while (asked_at := time.monotonic()) and wire.get("k"):
        assert asked_at < stored_by + 1.1
        time.sleep(0.002)
    assert time.monotonic() >= sent_at + 1


def test_expired_items_give_their_memory_back_without_being_read(wire):
    wire.send("".join(f"set k{n} 0 1 100 noreply\r\n{'x' * 100}\r\n" for n in range(5000)))
    assert wire.stat("total_items") == 5000

    wait_until(lambda: wire.stat("curr_items") == 0)
    assert (wire.stat("bytes"), wire.stat("expired_unfetched")) == (0, 5000)


def test_keys_in_use_outlive_the_first_evictions_when_the_others_are_read_too(
    make_server, make_wire
):
    wire, earlier = make_wire(make_server(memory="16m")), random.Random(1).randrange
    hot = [f"hot:{n}" for n in range(4)]
    for key in hot:
        wire.set(key, "a")

    for n in range(4000):
        wire.set(f"blob:{n}", bytes(int(100 * 1.1 ** (n % 73))))
        wire.get(f"blob:{earlier(n + 1)}")
        assert wire.get(hot[n % 4]) == b"a", f"evicted at write {n}"


@pytest.mark.parametrize("eviction", ["learned", "lru"])
def test_a_key_in_use_outlives_a_stream_of_others(make_server, make_wire, eviction):
    wire = make_wire(make_server(memory="8m", eviction=eviction))
    wire.set("hot", "a")
    wire.set("cold", "a")
    for turn in range(24):
        assert wire.get("hot") == b"a"
        fill(wire, 1, prefix=f"turn{turn}")

    # One byte is worth more than any of the large values that nobody reads.
    assert wire.get("cold") == (None if eviction == "lru" else b"a")
    stats = {name: int(wire.stat(name)) for name in ("evictions", "curr_items", "total_items")}
    assert stats["evictions"] + stats["curr_items"] == stats["total_items"]


def test_memory_follows_a_change_of_item_size(make_server, make_wire):
    wire = make_wire(make_server(memory="16m"))
    fill(wire, 20, prefix="small", sizes=[200])
    fill(wire, 20, prefix="large", sizes=[20_000])

    wire.send(f"get {' '.join(f'large:{n}' for n in range(1100))}\r\n")
    assert len(wire.items()) * 20_000 > 12 * MIB


def test_ten_times_the_limit_in_mixed_sizes_stays_within_it(launch, make_wire):
    process = launch("-m", "32")
    wire = make_wire(process)
    fill(wire, 320, sizes=[10] * 40 + [300] * 40 + [2500] * 15 + [20_000] * 4 + [300_000])

    assert 24 * MIB < wire.stat("bytes") <= 32 * MIB
    assert process.resident_mib(peak=True) <= 32 + 38


@pytest.mark.parametrize(("memory", "limit"), [("2m", 1024), ("2m", MIB), ("64m", 32 * MIB)])
def test_the_largest_item_that_the_limit_allows_is_stored(make_server, make_wire, memory, limit):
    wire = make_wire(make_server(memory=memory, max_item_size=limit))
    largest = random.Random(0).randbytes(limit - 60)

    for key in "abca":
        wire.set(key, largest)
        assert wire.get(key) == largest
    assert wire.store("set", "a", largest + b"!") == "SERVER_ERROR object too large for cache"


def test_a_body_over_the_limit_is_skipped_and_not_buffered(launch, make_wire):
    process = launch()
    wire = make_wire(process)
    before = process.resident_mib(peak=True)

    wire.send(f"set k 0 0 {200 * MIB}\r\n")
    for _ in range(200):
        wire.send(bytes(MIB))
    assert wire.ask("") == "SERVER_ERROR object too large for cache"
    assert process.resident_mib(peak=True) < before + 8


@pytest.mark.parametrize("flags", [[], ["-k"]], ids=["plain", "locked"])
def test_cache_memlimit_really_grows_and_shrinks(launch, make_wire, flags):
    process = launch("-m", "16", *flags)
    wire = make_wire(process)

    assert wire.ask("cache_memlimit 96") == "OK"
    fill(wire, 64)
    assert (wire.stat("limit_maxbytes"), wire.stat("evictions")) == (96 * MIB, 0)
    grown = process.resident_mib()

    assert wire.ask("cache_memlimit 16") == "OK"
    wait_until(lambda: wire.stat("bytes") <= 16 * MIB)
    wait_until(lambda: process.resident_mib() < grown - 40)
    assert wire.stat("bytes") > 8 * MIB


class TestWithoutEvictions:
    LARGE = b"x" * 900_000

    @pytest.fixture
    def server(self, make_server, make_wire):
        """Full, with `k` as its oldest item."""
        server = make_server(memory="4m", evictions=False)
        wire = make_wire(server)
        wire.set("k", "old")
        fill(wire, 8)
        return server

    def test_a_set_that_fails_removes_the_old_value(self, wire):
        assert wire.store("set", "k", self.LARGE) == NO_MEMORY
        assert wire.get("k") is None
        assert wire.stat("evictions") == 0

    @pytest.mark.parametrize("command", ["replace", "append", "prepend", "cas"])
    def test_any_other_write_that_fails_leaves_it(self, wire, command):
        old = wire.gets("k")
        cas = old.cas if command == "cas" else None

        assert wire.store(command, "k", self.LARGE, cas=cas) in (NO_MEMORY, "NOT_STORED")
        assert wire.gets("k") == old

    def test_the_binary_protocol_says_so_too(self, wire):
        reply = binary.ask(wire, binary.store(Op.ADD, "new", self.LARGE))
        assert (reply.status, reply.value) == (Status.NO_MEMORY, b"Out of memory allocating item")

    def test_a_flush_makes_room(self, wire):
        assert wire.ask("flush_all") == "OK"
        assert wire.store("set", "k", self.LARGE) == "STORED"
