"""Nodes that stand out from the rest of their pool."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median

from msgspec import Struct

from memglass.reports.ping import Ping
from memglass.reports.stats import Stats

# Consistent hashing alone leaves nodes a fifth or so apart.
FACTOR = 1.5
# A round trip varies far more than a count does.
DELAY_FACTOR, DELAY_MS = 3, 20
# Times that differ by no more than this factor and these seconds count as the same.
TIME_FACTOR, TIME_SECONDS = 1.25, 5
# A rate over less is too rough, and one over a day has seen both the busy and the quiet hours.
MIN_PERIOD, DAY = 10, 24 * 3600


class Outlier(Struct, frozen=True):
    """A node's figure, beside the median of the other nodes."""

    server: str
    measure: str
    value: float
    typical: float


class Load(Struct, frozen=True):
    """Something that nodes should have about as much of."""

    name: str
    measure: Callable[[Counter[str]], float]
    # The least difference that means anything.
    least: float
    # Whether a restart or a reset would explain why one node has less than another.
    may_lag: Callable[[Counter[str], Counter[str]], bool]


def counted_seconds(count: Counter[str]) -> int:
    """memcached does not tell when it was reset."""
    return count.get("time_since_stats_reset", count["uptime"])


def requests_per_second(count: Counter[str]) -> float:
    return (count["cmd_get"] + count["cmd_set"]) / max(counted_seconds(count), 1)


def is_still_filling(node: Counter[str], other: Counter[str]) -> bool:
    return not node["evictions"] and is_shorter(node["uptime"], other["uptime"])


def counted_other_times(node: Counter[str], other: Counter[str]) -> bool:
    shorter, longer = sorted(map(counted_seconds, (node, other)))
    return shorter < MIN_PERIOD or (shorter < DAY and is_shorter(shorter, longer))


def is_shorter(seconds: int, other: int) -> bool:
    return exceeds(other, seconds, TIME_FACTOR, TIME_SECONDS)


LOADS = [
    Load("items", lambda count: count["curr_items"], 100, is_still_filling),
    Load("bytes", lambda count: count["bytes"], 1 << 20, is_still_filling),
    Load("requests", requests_per_second, 10, counted_other_times),
]


def of_stats(nodes: Sequence[Stats]) -> Iterator[Outlier]:
    """Nodes that hold or serve far more, or far less, than those that they can be compared with."""
    counts = {stats.server: stats.counters() for stats in nodes}
    for load in LOADS:
        yield from of_load(load, counts)


def of_load(load: Load, counts: Mapping[str, Counter[str]]) -> Iterator[Outlier]:
    values = {server: load.measure(count) for server, count in counts.items()}
    high = set()
    for server, value in values.items():
        peers = [it for it in counts if not load.may_lag(counts[it], counts[server])]
        others = [values[it] for it in peers if it != server]
        if is_above(value, others, FACTOR, load.least):
            high.add(server)
            yield Outlier(server, load.name, value, median(others))
    # Beside a node that is too high, the others would all look too low.
    rest = values.keys() - high
    for server in sorted(rest):
        peers = [it for it in rest if not load.may_lag(counts[server], counts[it])]
        others = [values[it] for it in peers if it != server]
        if others and exceeds(median(others), values[server], FACTOR, load.least):
            yield Outlier(server, load.name, values[server], median(others))


def of_pings(nodes: Sequence[Ping]) -> Iterator[Outlier]:
    """Nodes that answer far later than the others."""
    for node in nodes:
        others = [other.ms for other in nodes if other is not node]
        if is_above(node.ms, others, DELAY_FACTOR, DELAY_MS):
            yield Outlier(node.server, "ms", node.ms, median(others))


def is_above(value: float, others: Sequence[float], factor: float, least: float) -> bool:
    if not (others and exceeds(value, median(others), factor, least)):
        return False
    # Against the median of all as well, or one idle node of three would make two look busy.
    return len(others) == 1 or value > factor * median([value, *others])


def exceeds(more: float, less: float, factor: float, least: float) -> bool:
    return more > factor * less and more - less >= least
