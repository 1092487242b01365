"""What a server is doing now: two samples of it give the rates between them."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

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
# As many as one server reports.
RANKED, RECENT_FINDINGS = 20, 10
# The counters that stand for the whole pool when they are added up.
TOTALS = ["bytes", "limit_maxbytes", "curr_items", "curr_connections"]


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
    nodes: int | None = None  # How many were merged.


def fetch(client: Client) -> Sample:
    return Sample(stats.fetch(client), time.monotonic(), client.record(b"top", b"TOP", Rankings))


def fetch_rates(client: Client) -> Sample:
    """From memcached, which ranks nothing."""
    return Sample(stats.fetch(client), time.monotonic(), Rankings(keys=[], writers=[], findings=[]))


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


def merge(nodes: Sequence[Activity]) -> Activity:
    counts = sum((node.stats.counters() for node in nodes), Counter())
    totals = Stats(
        ",".join(node.stats.server for node in nodes), {name: str(counts[name]) for name in TOTALS}
    )
    per_second = {rate: round(sum(node.per_second[rate] for node in nodes), 1) for rate in RATES}
    rankings = merge_rankings([node.rankings for node in nodes])
    return Activity(totals, per_second, merge_hit_ratios(nodes), rankings, len(nodes))


def merge_hit_ratios(nodes: Sequence[Activity]) -> float | None:
    """The rates are rounded, so they serve only as weights."""
    reads = [node.per_second["hits"] + node.per_second["misses"] for node in nodes]
    return fmean([node.hit_ratio or 0 for node in nodes], reads) if any(reads) else None


def merge_rankings(nodes: Sequence[Rankings]) -> Rankings:
    def hottest(lists: Iterable[list[HotKey]]) -> list[HotKey]:
        rates = ((entry.key, entry.per_second) for ranked in lists for entry in ranked)
        return [HotKey(*entry) for entry in busiest(rates)]

    writers = ((entry.writer, entry.per_second) for node in nodes for entry in node.writers)
    findings = (event for node in nodes for event in node.findings)
    return Rankings(
        keys=hottest(node.keys for node in nodes),
        keys_by_bytes=hottest(node.keys_by_bytes for node in nodes),
        keys_by_misses=hottest(node.keys_by_misses for node in nodes),
        writers=[BusyWriter(*entry) for entry in busiest(writers)],
        findings=sorted(findings, key=lambda event: -event.time)[:RECENT_FINDINGS],
    )


def busiest(rates: Iterable[tuple[str, float]]) -> list[tuple[str, float]]:
    totals: dict[str, float] = {}
    for name, rate in rates:
        totals[name] = round(totals.get(name, 0) + rate, 1)
    return sorted(totals.items(), key=lambda entry: -entry[1])[:RANKED]
