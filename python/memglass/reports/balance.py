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


class Outlier(Struct, frozen=True):
    """A node's figure, beside the median of the other nodes."""

    server: str
    measure: str
    value: float
    typical: float


def requests_per_second(count: Counter[str]) -> float:
    return (count["cmd_get"] + count["cmd_set"]) / max(count["uptime"], 1)


# How to work out each measure, and the least difference that means anything.
LOADS: dict[str, tuple[Callable[[Counter[str]], float], float]] = {
    "items": (lambda count: count["curr_items"], 100),
    "bytes": (lambda count: count["bytes"], 1 << 20),
    "requests": (requests_per_second, 10),
}


def of_stats(nodes: Sequence[Stats]) -> Iterator[Outlier]:
    """Nodes that hold or serve far more, or far less, than the others."""
    counts = {stats.server: stats.counters() for stats in nodes}
    for name, (measure, least) in LOADS.items():
        values = {server: measure(count) for server, count in counts.items()}
        high = list(above(name, values, FACTOR, least))
        yield from high
        # Beside a node that is too high, the others would all look too low.
        rest = {server: values[server] for server in values.keys() - {it.server for it in high}}
        low = sorted(compared(name, rest), key=lambda it: it.server)
        yield from (it for it in low if exceeds(it.typical, it.value, FACTOR, least))


def of_pings(nodes: Sequence[Ping]) -> Iterator[Outlier]:
    """Nodes that answer far later than the others."""
    return above("ms", {ping.server: ping.ms for ping in nodes}, DELAY_FACTOR, DELAY_MS)


def above(name: str, values: Mapping[str, float], factor: float, least: float) -> Iterator[Outlier]:
    # Against the median of all as well, or one idle node of three would make two look busy.
    middle = median(values.values())
    for node in compared(name, values):
        if exceeds(node.value, node.typical, factor, least) and (
            len(values) < 3 or node.value > factor * middle
        ):
            yield node


def compared(name: str, values: Mapping[str, float]) -> Iterator[Outlier]:
    for server, value in values.items():
        if others := [values[other] for other in values if other != server]:
            yield Outlier(server, name, value, median(others))


def exceeds(more: float, less: float, factor: float, least: float) -> bool:
    return more > factor * less and more - less >= least
