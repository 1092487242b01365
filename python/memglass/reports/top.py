"""What a server is doing now: two samples of it give the rates between them."""

import time

from msgspec import Struct, field

from memglass.client import Client
from memglass.events import StoreEvent
from memglass.reports import stats
from memglass.reports.stats import Stats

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


class HotKey(Struct, frozen=True):
    key: str
    per_second: float


class BusyWriter(Struct, frozen=True):
    writer: str
    per_second: float


class Rankings(Struct, frozen=True, kw_only=True):
    """The server's own estimates, busiest first, and its latest findings."""

    keys: list[HotKey]
    keys_by_bytes: list[HotKey] = field(default_factory=list)
    keys_by_misses: list[HotKey] = field(default_factory=list)
    writers: list[BusyWriter]
    findings: list[StoreEvent]


class Sample(Struct, frozen=True):
    stats: Stats
    taken_at: float  # On this process's monotonic clock.
    rankings: Rankings


class Activity(Struct, frozen=True):
    stats: Stats
    per_second: dict[str, float]
    hit_ratio: float | None
    rankings: Rankings


def fetch(client: Client) -> Sample:
    return Sample(stats.fetch(client), time.monotonic(), client.record(b"top", b"TOP", Rankings))


def between(before: Sample, after: Sample) -> Activity:
    """Between a sample and itself, every rate is 0."""
    # Subtracting Counters drops negative results, which `stats reset` would leave.
    grown = after.stats.counters() - before.stats.counters()
    seconds = (after.taken_at - before.taken_at) or 1
    per_second = {
        rate: round(sum(grown[name] for name in names) / seconds, 1)
        for rate, names in RATES.items()
    }
    reads = grown["get_hits"] + grown["get_misses"]
    hit_ratio = grown["get_hits"] / reads if reads else None
    return Activity(after.stats, per_second, hit_ratio, after.rankings)
