"""What a live restart and a move from memcached cost clients, for docs/performance.md.

In `tests`, run `python -m restart.measure --help`.
"""

import ctypes
import random
import re
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median

import click

from restart.helpers import RESTARTED, WARMED, child_of, count, status_of
from serve.helpers import write_many
from support import memcached
from support.process import launch
from support.wire import Wire

PR_SET_THP_DISABLE = 41
BATCH = 20_000


@contextmanager
def bystander(address, keys):
    """Reads keys at random, one by one. The list is then given the longest time between replies."""
    is_over, longest = threading.Event(), []

    def read():
        wait, last = 0, time.monotonic()
        while not is_over.is_set():
            try:
                with Wire(address) as wire:
                    while not is_over.is_set():
                        wire.get(random.choice(keys))
                        wait, last = max(wait, time.monotonic() - last), time.monotonic()
            except (ConnectionError, EOFError):
                time.sleep(0.001)
        return max(wait, time.monotonic() - last)

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read)
        try:
            yield longest
        finally:
            is_over.set()
        longest.append(reader.result())


def fill(wire, values):
    """Until the cache evicts. Returns a sample of the keys."""
    keys, rests = [], [b" 0 0 %d noreply\r\n%s\r\n" % (len(value), value) for value in values]
    while not wire.stat("evictions"):
        batch = len(keys)
        wire.send(b"".join(b"set key:%d:%d%s" % (batch, *it) for it in enumerate(rests)))
        keys += [f"key:{batch}:{number}" for number in range(0, len(values), 100)]
    return keys


def resident_mib(pid):
    fields = status_of(pid).rpartition(")")[2].split()
    return int(fields[21]) * resource.getpagesize() / 2**20 if fields else 0


def restart_once(server, wire, keys):
    items, restarts, peak = wire.stat("curr_items"), count(server, WARMED), 0
    with bystander(server.address, keys) as longest:
        server.popen.send_signal(signal.SIGUSR2)
        # Until the new program runs, the two processes have the same pages.
        server.wait_for(lambda: count(server, RESTARTED) > restarts)
        while child := child_of(server, "memglass-old"):
            peak = max(peak, resident_mib(server.pid) + resident_mib(child))
            time.sleep(0.01)
        server.wait_for(lambda: count(server, WARMED) > restarts)
    return {
        "longest wait, ms": longest[0] * 1000,
        "seconds for the items": float(re.findall(r"items in (\S+) s", server.log)[-1]),
        "both processes, MiB": peak,
        "items": items,
        "items lost": items - wire.stat("curr_items"),
    }


def move_once(items):
    with ExitStack() as running:
        old = running.enter_context(memcached.running("-m", 1024))
        host, port = old.address
        with Wire(old.address) as wire:
            write_many(wire, items, bytes(1000))
        bridge = running.enter_context(launch("-m", 1024, "--warm-from", f"{host}:{port}"))
        bridge.wait_for_log("following")
        with bystander(old.address, [f"key:{number}" for number in range(items)]) as longest:
            old.stop()
            source = f"{host}:{bridge.address[1]}"
            new = running.enter_context(launch("-m", 1024, "-p", port, "--warm-from", source))
            new.wait_for_log("following")
        with Wire(new.address) as wire:
            return {"gap, ms": longest[0] * 1000, "misses": wire.stat("get_misses")}


def report(rounds):
    for name in rounds[0]:
        figures = [it[name] for it in rounds]
        print(f"{name}: {median(figures):,.1f} ({min(figures):,.1f} to {max(figures):,.1f})")


@click.group()
def main():
    """Each command prints medians, and the range of its rounds."""


@main.command()
@click.option("--memory", default="4g")
@click.option("--value-bytes", default=1000)
@click.option("--connections", default=100)
@click.option("--small-pages", is_flag=True, help="As on a machine without huge pages.")
@click.option("--rounds", default=3)
def live(memory, value_bytes, connections, small_pages, rounds):
    """Restart a full cache of incompressible values."""
    if small_pages:
        ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as running:
        server = running.enter_context(launch("-m", memory, "-c", connections + 10))
        wire, *_ = [running.enter_context(Wire(server.address)) for _ in range(connections)]
        keys = fill(wire, [random.randbytes(value_bytes) for _ in range(BATCH)])
        report([restart_once(server, wire, keys) for _ in range(rounds)])


@main.command()
@click.option("--items", default=100_000)
@click.option("--rounds", default=5)
def move(items, rounds):
    """Replace memcached on its own port."""
    report([move_once(items) for _ in range(rounds)])


if __name__ == "__main__":
    main()
