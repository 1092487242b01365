"""How `top` looks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import structs
from rich.console import Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from memglass.reports.top import Activity, HotKey
from memglass.views import stats, units
from memglass.views.tables import Shortened, figures, printed, table

FINDING_ROWS = 5
# The title, three lines of totals, three headings, and a blank line before each of the four parts.
OTHER_ROWS = 11
ROWS_WHEN_PRINTED = 24


def document(activity: Activity) -> dict[str, object]:
    """What `--json` prints."""
    count = activity.stats.counters()
    return {
        "title": title_of(activity),
        "per_second": activity.per_second,
        "hit_ratio": activity.hit_ratio,
        "bytes": count["bytes"],
        "limit_bytes": count["limit_maxbytes"],
        "items": count["curr_items"],
        "connections": count["curr_connections"],
        **structs.asdict(activity.rankings),
    }


def title_of(activity: Activity) -> str:
    if activity.nodes is None:
        return stats.title(activity.stats)
    return f"memglass, {units.counted(activity.nodes, 'node')}"


def render(activity: Activity) -> str:
    return printed(layout(activity, ROWS_WHEN_PRINTED))


@contextmanager
def full_screen() -> Iterator[Callable[[Activity, Sequence[str]], None]]:
    with Live(screen=True, auto_refresh=False) as live:
        yield lambda activity, down: live.update(
            layout(activity, live.console.height, "q quits", down), refresh=True
        )


def layout(activity: Activity, height: int, hint: str = "", down: Sequence[str] = ()) -> Group:
    title = Table.grid(Column(no_wrap=True), Column(justify="right"), expand=True)
    title.add_row(Text(title_of(activity), "bold"), Text(hint, "dim"))
    missing = Text(f"No answer from {', '.join(down)}" if down else "", "red")
    missing.no_wrap, missing.overflow = True, "ellipsis"

    rankings = activity.rankings
    finding_rows = min(max(len(rankings.findings), 1), FINDING_ROWS)
    rows = max((height - OTHER_ROWS - finding_rows) // 2, 1)

    def keys(ranked: list[HotKey], words: Callable[[float], str]) -> list[tuple[str, str]]:
        return [(entry.key, words(entry.per_second)) for entry in ranked[:rows]]

    writers = [(entry.writer, rate(entry.per_second)) for entry in rankings.writers[:rows]]
    busiest = side_by_side(
        ranking("Hottest keys", "per s", keys(rankings.keys, rate)),
        ranking("Busiest writers", "writes/s", writers),
    )
    costliest = side_by_side(
        ranking("Most bytes", "per s", keys(rankings.keys_by_bytes, units.size)),
        ranking("Most misses", "per s", keys(rankings.keys_by_misses, rate)),
    )

    findings = table(
        Column("Findings", min_width=8), Column(), Column("writer"), Column("key", ratio=1)
    )
    for event in rankings.findings[:FINDING_ROWS]:
        findings.add_row(
            f"{units.local_time(event.time):%H:%M:%S}",
            Text(event.findings[0] + " +" * (len(event.findings) > 1), "red"),
            Shortened(event.writer or "-"),
            Shortened(event.key or "-"),
        )
    if not rankings.findings:
        findings.add_row(Text("none", "dim"))
    return Group(title, missing, totals(activity), "", busiest, "", costliest, "", findings)


def side_by_side(left: Table, right: Table) -> Table:
    grid = Table.grid(Column(ratio=1), Column(ratio=1), expand=True, padding=(0, 2))
    grid.add_row(left, right)
    return grid


def ranking(heading: str, unit: str, entries: Sequence[tuple[str, str]]) -> Table:
    ranked = table(Column(Text(heading, no_wrap=True, overflow="ellipsis"), ratio=1), figures(unit))
    for name, figure in entries:
        ranked.add_row(Shortened(name), figure)
    if not entries:
        ranked.add_row(Text("none", "dim"))
    return ranked


def rate(per_second: float) -> str:
    return f"{per_second:.1f}" if 0 < per_second < 10 else f"{per_second:,.0f}"


def totals(activity: Activity) -> Text:
    """A narrow terminal cuts the lines short. A table would cut every figure in them."""
    rates, count = activity.per_second, activity.stats.counters()
    columns = [
        {
            "reads/s": rate(rates["hits"] + rates["misses"]),
            "writes/s": rate(rates["writes"]),
            "deletes/s": rate(rates["deletes"]),
        },
        {
            "hit ratio": "-" if activity.hit_ratio is None else f"{activity.hit_ratio:.1%}",
            "evictions/s": rate(rates["evictions"]),
            "connections": f"{count['curr_connections']:,}",
        },
        {
            "memory": stats.memory(count["bytes"], count["limit_maxbytes"]),
            "items": f"{count['curr_items']:,}",
            "net/s": stats.traffic(rates["bytes_in"], rates["bytes_out"]),
        },
    ]
    lines = [Text() for _ in columns[0]]
    for column in columns:
        labels, figures = max(map(len, column)), max(map(len, column.values()))
        for line, (label, figure) in zip(lines, column.items(), strict=True):
            line.append(f"{label:{labels}}  ", "dim").append(f"{figure:{figures}}  ", "bold")
    for line in lines:
        line.rstrip()
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)
