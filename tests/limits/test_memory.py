"""`-m` is a promise about the whole process."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from memglass.machine import MEMORY_OVERHEAD

# An idle server takes about 28, and compressing and simulating a few more.
OVERHEAD_MIB = 38
VALUES = memoryview(bytes(1_000_000))

SIZE_MIXES = {
    # Even on a logarithmic scale: most items are small, and most bytes are in large ones.
    "mixed": lambda rng, _: int(10 ** rng.uniform(0, 6)),
    # Each fills the cache twice over, so that all of memory has to change hands.
    "shifting": lambda rng, done: rng.randrange([2000, 500_000, 400, 30_000, 6000][int(done * 5)]),
}


def fill(wire, total_bytes, pick_size):
    rng = random.Random(1)
    sent = count = 0
    while sent < total_bytes:
        batch = bytearray()
        while len(batch) < 2**20:
            size = pick_size(rng, sent / total_bytes)
            batch += b"set key:%d 0 0 %d noreply\r\n%b\r\n" % (count, size, VALUES[:size])
            count += 1
        wire.send(batch)
        sent += len(batch)
    assert wire.stat("total_items") == count


@pytest.mark.parametrize("memory_mib", [8, 64])
@pytest.mark.parametrize("mix", SIZE_MIXES)
def test_filled_ten_times_over_the_process_stays_near_its_limit(launch, make_wire, mix, memory_mib):
    server = launch("-m", memory_mib)
    wire = make_wire(server)
    fill(wire, 10 * memory_mib * 2**20, SIZE_MIXES[mix])

    peak = server.resident_mib(peak=True)
    print(f" peak {peak:.1f} MiB")
    assert peak <= memory_mib + OVERHEAD_MIB
    assert memory_mib * 2**20 / 2 < wire.stat("bytes") <= memory_mib * 2**20


def test_many_threads_with_large_compressed_values_keep_the_promise(launch, make_wire):
    server, ids = launch("-m", 64, "-t", 32), random.Random(1)
    text = b"".join(b'{"id": %d, "ok": true}, ' % ids.randrange(10**6) for _ in range(45_000))

    def look_aside(seed, wire):
        rng = random.Random(seed)
        for _ in range(120):
            key = f"page:{rng.randrange(700)}"
            if wire.get(key) is None:
                wire.set(key, text[: rng.randrange(1_000_000)])

    wires = [make_wire(server) for _ in range(64)]
    with ThreadPoolExecutor(len(wires)) as clients:
        list(clients.map(look_aside, range(len(wires)), wires))

    peak = server.resident_mib(peak=True)
    print(f" peak {peak:.1f} MiB")
    assert wires[0].stat("decompressions") > 100
    assert peak <= 64 + MEMORY_OVERHEAD / 2**20


def test_the_index_of_a_million_tiny_items_is_inside_the_limit(launch, make_wire):
    server = launch("-m", 64)
    wire = make_wire(server)
    fill(wire, 56 * 2**20, lambda *_: 0)
    assert wire.stat("evictions") > 0
    assert server.resident_mib(peak=True) <= 64 + OVERHEAD_MIB


def test_a_limit_above_the_machines_memory_is_named_at_start(launch, make_wire):
    machine_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    server = launch("-m", 2 * machine_mib)
    server.wait_for_log(r"-m .*(machine|cgroup)")
    make_wire(server).set("key", "value")
