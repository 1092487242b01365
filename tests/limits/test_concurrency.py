"""Many clients in all three protocols on a small cache, which evicts, expires and is flushed.

MEMGLASS_TEST_SEED picks other requests. MEMGLASS_TEST_SOAK_SECONDS makes the run longer; with
`pytest -s` it shows resident memory as it goes.
"""

import os
import random
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import pytest

from limits.dialects import Binary, Meta, Text
from limits.ledger import Ledger, flags_of, record

SEED = int(os.environ.get("MEMGLASS_TEST_SEED", "1"))
SECONDS = float(os.environ.get("MEMGLASS_TEST_SOAK_SECONDS", "4"))
MEMORY_MIB = 4
CLIENTS = 24
KEYS = [b"key:%d" % number for number in range(4000)]
# The usual size moves on every few hundred requests, so that pages have to change class.
USUAL_SIZES = [40, 3000, 300, 12_000, 1000]


def pick_key(rng):
    """Skewed, so that reads often race with writes of the same key."""
    return KEYS[int(len(KEYS) * rng.random() ** 3)]


def read(client, ledger, rng):
    oldest = {key: ledger.oldest_allowed(key) for key in (pick_key(rng) for _ in range(8))}
    for key, flags, value in client.fetch(oldest):
        ledger.check(key, oldest[key], flags, value)


def write(client, ledger, rng, usual_size):
    key = pick_key(rng)
    (mode,) = rng.choices(["set", "add", "replace", "append", "delete"], [10, 2, 3, 2, 1])
    size = rng.randrange(200_000 if rng.random() < 0.005 else 2 * usual_size)
    ttl = rng.choice([0, 1])
    with ledger.writing(key) as version:
        if mode == "delete":
            client.delete(key)
            ledger.acknowledge(key, version + 1)
        elif client.store(mode, key, record(key, version, size), flags_of(key), ttl):
            ledger.acknowledge(key, version)


def play(client, ledger, rng, done):
    requests = 0
    while not done.is_set():
        if rng.random() < 0.5:
            read(client, ledger, rng)
        else:
            write(client, ledger, rng, USUAL_SIZES[requests // 300 % len(USUAL_SIZES)])
        requests += 1
    return requests


def departures(wire):
    stats = wire.stats()
    expired = int(stats["expired_unfetched"]) + int(stats["failed_writes_expired"])
    return int(stats["evictions"]), expired


@pytest.mark.timeout(SECONDS + 120)
def test_no_reply_is_torn_or_misplaced_or_stale(launch, make_wire):
    server = launch("-m", MEMORY_MIB)
    control = make_wire(server)
    ledger = Ledger(KEYS)
    done = threading.Event()
    clients = [(Text, Meta, Binary)[n % 3](make_wire(server)) for n in range(CLIENTS)]
    started = time.monotonic()
    flushes, at_last_flush, next_report = 0, (0, 0), 0

    with ThreadPoolExecutor(CLIENTS) as threads:
        players = [
            threads.submit(play, client, ledger, random.Random(f"{SEED}/{n}"), done)
            for n, client in enumerate(clients)
        ]
        try:
            while (elapsed := time.monotonic() - started) < SECONDS or flushes < 2:
                if wait(players, 0.5, FIRST_EXCEPTION).done:
                    break
                # Flush only a cache that has both evicted and expired since the last time.
                now = departures(control)
                if all(count > before for count, before in zip(now, at_last_flush, strict=True)):
                    with ledger.flushing():
                        assert control.ask("flush_all") == "OK"
                    flushes, at_last_flush = flushes + 1, now
                if elapsed >= next_report:
                    print(f"{elapsed:5.0f} s: {server.resident_mib():.1f} MiB resident")
                    next_report += 30
        finally:
            done.set()
        requests = sum(player.result() for player in players)

    hits = control.stat("get_hits")
    evicted, expired = departures(control)
    print(f"{SEED=} {requests=} {hits=} {evicted=} {expired=} {flushes=}")
    assert hits > requests / 10
    assert server.resident_mib(peak=True) <= MEMORY_MIB + 64


def test_the_ledger_notices_each_kind_of_bad_reply():
    ledger = Ledger([b"a"])
    for _ in range(2):
        with ledger.writing(b"a") as version:
            ledger.acknowledge(b"a", version)
    old, new = record(b"a", 1, 100), record(b"a", 2, 100)

    def check(value):
        ledger.check(b"a", ledger.oldest_allowed(b"a"), flags_of(b"a"), value)

    check(new)
    check(old + new)
    bad = {"stale": old, "torn": new[:50] + old[50:], "another key": record(b"b", 2, 100)}
    for fault, value in bad.items():
        with pytest.raises(AssertionError, match=fault):
            check(value)

    with ledger.flushing():
        check(new)
    with pytest.raises(AssertionError, match="stale"):
        check(new)
