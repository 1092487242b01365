"""The miss ratio that recent traffic would have under other memory limits."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from memglass.client import Client


class Point(Struct, frozen=True):
    memory: int
    miss_ratio: float
    loading_seconds: float = 0.0  # In each minute.


class Sizing(Struct, frozen=True):
    memory: int
    miss_ratio: float | None  # None without reads.
    reads: int
    sample_rate: float
    curve: list[Point]  # Empty after too few reads.
    nodes: int = 1
    is_filling: bool = False
    unknowns: tuple[str, ...] = ()  # What the curve leaves out: `compression`, `flash`, `rules`.


def fetch(client: Client) -> Sizing:
    return client.record(b"size", b"SIZE", Sizing)


def merge(nodes: Sequence[Sizing]) -> Sizing:
    """The curve of a pool whose nodes all grow or shrink by the same factor."""
    memory, reads = sum(node.memory for node in nodes), sum(node.reads for node in nodes)

    def mean(ratios: Iterable[float | None]) -> float:
        misses = (node.reads * (ratio or 0) for node, ratio in zip(nodes, ratios, strict=True))
        return round(sum(misses) / reads, 4)

    guide = max(nodes, key=lambda node: len(node.curve))
    curve = [
        Point(
            point.memory * memory // guide.memory,
            # A node with too few reads for a curve is taken to miss as it does now.
            mean(node.curve[index].miss_ratio if node.curve else node.miss_ratio for node in nodes),
            round(sum(node.curve[index].loading_seconds for node in nodes if node.curve), 4),
        )
        for index, point in enumerate(guide.curve)
    ]
    miss_ratio = mean(node.miss_ratio for node in nodes) if reads else None
    sample_rate = min(node.sample_rate for node in nodes)
    is_filling = any(node.is_filling for node in nodes)
    unknowns = tuple(sorted({unknown for node in nodes for unknown in node.unknowns}))
    return Sizing(memory, miss_ratio, reads, sample_rate, curve, len(nodes), is_filling, unknowns)
