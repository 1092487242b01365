"""How `stats` and `ping` read for a pool: a row for each node, and a word on those that differ."""

from collections import Counter
from collections.abc import Iterable, Sequence

import click

from memglass.reports import balance
from memglass.reports.balance import Outlier
from memglass.reports.ping import Ping
from memglass.reports.stats import Stats
from memglass.views import stats, units, wording


def render_stats(nodes: Sequence[Stats]) -> str:
    counts = {node.server: node.counters() for node in nodes}
    rows = [
        ["Node", "Up", "Memory", "Full", "Items", "Reads", "Hit", "Writes", "Evicted"],
        *([server, uptime(count), *figures(count)] for server, count in counts.items()),
        ["All", "", *figures(sum(counts.values(), Counter()))],
    ]
    return with_notes(rows, balance.of_stats(nodes))


def render_fields(nodes: Sequence[Stats]) -> str:
    return "\n\n".join(
        f"{click.style(node.server, bold=True)}\n"
        + (stats.render_fields(node) if node.fields else "Nothing to list.")
        for node in nodes
    )


def render_pings(nodes: Sequence[Ping]) -> str:
    rows = [[ping.server, f"{ping.ms:.2f} ms"] for ping in nodes]
    return with_notes([["Node", "Answered in"], *rows], balance.of_pings(nodes))


def uptime(count: Counter[str]) -> str:
    return units.duration(count["uptime"]) if count["uptime"] else "0s"


def figures(count: Counter[str]) -> list[str]:
    reads = count["get_hits"] + count["get_misses"]
    return [
        units.size(count["bytes"]),
        units.share(count["bytes"], count["limit_maxbytes"]),
        f"{count['curr_items']:,}",
        f"{reads:,}",
        units.share(count["get_hits"], reads),
        f"{count['cmd_set']:,}",
        f"{count['evictions']:,}",
    ]


def with_notes(rows: list[list[str]], outliers: Iterable[Outlier]) -> str:
    """Not a table that fits the terminal, since neither an address nor a figure may be cut."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    heading, *lines = (
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )
    table = "\n".join([click.style(heading, bold=True, underline=True), *lines])
    notes = "\n".join(wording.paragraph(note(outlier), "! ") for outlier in outliers)
    return f"{table}\n\n{notes}" if notes else table


def note(node: Outlier) -> str:
    more = node.value > node.typical
    match node.measure:
        case "items":
            fact = f"holds {node.value:,.0f} items, and the others {node.typical:,.0f} each"
        case "bytes":
            fact = f"holds {units.size(node.value)}, and the others {units.size(node.typical)} each"
        case "requests":
            fact = f"averages {node.value:,.0f} requests/s, and the others {node.typical:,.0f} each"
            fact += ". Look for a hot key with `memglass top`" if more else ""
        case _:
            return (
                f"Slow: {node.server} took {node.value:.2f} ms, and others {node.typical:.2f} ms."
            )
    return f"Imbalance: {node.server} {fact}."
