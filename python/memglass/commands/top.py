"""`memglass top`: what the server is doing right now."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import click
import msgspec

from memglass.client import Client, Target
from memglass.commands import stats
from memglass.commands.options import connects, echo_json
from memglass.events import StoreEvent

# Each rate, and the counters that add up to it.
RATES = {
    "hits": ["get_hits"],
    "misses": ["get_misses"],
    "writes": ["cmd_set", "incr_hits", "incr_misses", "decr_hits", "decr_misses"],
    "deletes": ["delete_hits", "delete_misses"],
    "evictions": ["evictions"],
    "bytes_in": ["bytes_read"],
    "bytes_out": ["bytes_written"],
}


class HotKey(msgspec.Struct):
    key: str
    per_second: float


class BusyWriter(msgspec.Struct):
    writer: str
    per_second: float


class Frame(msgspec.Struct):
    """One screenful, and the document that `--json` prints."""

    title: str
    per_second: dict[str, float]
    hit_ratio: float | None
    bytes: int
    limit_bytes: int
    items: int
    connections: int
    keys: list[HotKey]
    writers: list[BusyWriter]
    findings: list[StoreEvent]


@click.command()
@connects
@click.option("--once", is_flag=True, help="Measure for one interval, print, and exit.")
@click.option(
    "--interval",
    "-n",
    type=click.FloatRange(0.1, 3600),
    metavar="SECONDS",
    default=1,
    help="Time between updates (default 1).",
)
def top(target: Target, as_json: bool, once: bool, interval: float) -> None:
    """Watch rates, hot keys, busy writers and findings.

    Press q to quit. With --json, or away from a terminal, --once is implied.
    """
    from memglass.commands import screen

    with target.connect() as client:
        if as_json:
            echo_json(msgspec.to_builtins(measure_once(target, client, interval)))
        elif once or not (sys.stdin.isatty() and sys.stdout.isatty()):
            screen.print_once(measure_once(target, client, interval))
        else:
            with suppress(KeyboardInterrupt), screen.full_screen() as show:
                for frame in frames(target, client, lambda: screen.wait_for_key(interval)):
                    show(frame)


def measure_once(target: Target, client: Client, interval: float) -> Frame:
    measured = frames(target, client, lambda: time.sleep(interval))
    next(measured)
    return next(measured)


def frames(target: Target, client: Client, pause: Callable[[], None]) -> Iterator[Frame]:
    """A frame at once, which has no rates yet, and then one after each pause."""
    before, then = None, 0.0
    while True:
        fields = client.stats()
        count, now = stats.counters(fields), time.monotonic()
        # Subtracting Counters drops negative results, which `stats reset` would leave.
        grown = count - (before or count)
        reads = grown["get_hits"] + grown["get_misses"]
        totals = {
            "title": stats.title(target, fields),
            "per_second": {
                rate: round(sum(grown[name] for name in names) / (now - then), 1)
                for rate, names in RATES.items()
            },
            "hit_ratio": grown["get_hits"] / reads if reads else None,
            "bytes": count["bytes"],
            "limit_bytes": count["limit_maxbytes"],
            "items": count["curr_items"],
            "connections": count["curr_connections"],
        }
        yield msgspec.convert(totals | client.top(), Frame)
        before, then = count, now
        pause()
