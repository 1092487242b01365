"""How `top` looks. Users' text reaches rich only inside `Text`, so it is never read as markup."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import structs
from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from memglass.reports.top import Activity
from memglass.views import stats, units

FINDING_ROWS = 5
# The title, three lines of totals, two headings, and a blank line before each of the three parts.
OTHER_ROWS = 9
ROWS_WHEN_PRINTED = 24


def document(activity: Activity) -> dict[str, object]:
    """What `--json` prints."""
    count = activity.stats.counters()
    return {
        "title": stats.title(activity.stats),
        "per_second": activity.per_second,
        "hit_ratio": activity.hit_ratio,
        "bytes": count["bytes"],
        "limit_bytes": count["limit_maxbytes"],
        "items": count["curr_items"],
        "connections": count["curr_connections"],
        **structs.asdict(activity.rankings),
    }


def render(activity: Activity) -> str:
    console = Console()
    with console.capture() as capture:
        console.print(layout(activity, ROWS_WHEN_PRINTED, overflow_folds=True))
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


@contextmanager
def full_screen() -> Iterator[Callable[[Activity], None]]:
    with Live(screen=True, auto_refresh=False) as live:
        yield lambda activity: live.update(
            layout(activity, live.console.height, hint="q quits"), refresh=True
        )


def layout(activity: Activity, height: int, hint: str = "", overflow_folds: bool = False) -> Group:
    """With `overflow_folds`, a long key takes more lines instead of being cut short."""

    def name(text: str) -> Text:
        if overflow_folds:
            return Text(text, overflow="fold")
        return Text(text, overflow="ellipsis", no_wrap=True)

    title = Table.grid(Column(no_wrap=True), Column(justify="right"), expand=True)
    title.add_row(Text(stats.title(activity.stats), "bold"), Text(hint, "dim"))

    rankings = activity.rankings
    rows = max(height - OTHER_ROWS - FINDING_ROWS, 1)
    keys = [(name(entry.key), entry.per_second) for entry in rankings.keys[:rows]]
    writers = [(name(entry.writer), entry.per_second) for entry in rankings.writers[:rows]]
    busiest = Table.grid(Column(ratio=3), Column(ratio=2), expand=True, padding=(0, 2))
    busiest.add_row(
        ranking("Hottest keys", "per s", keys), ranking("Busiest writers", "writes/s", writers)
    )

    findings = table(
        Column("Findings", min_width=8), Column(), Column("writer"), Column("key", ratio=1)
    )
    for event in rankings.findings[:FINDING_ROWS]:
        findings.add_row(
            f"{units.local_time(event.time):%H:%M:%S}",
            Text(event.findings[0] + " +" * (len(event.findings) > 1), "red"),
            name(event.writer or "-"),
            name(event.key or "-"),
        )
    if not rankings.findings:
        findings.add_row(Text("none", "dim"))
    return Group(title, "", totals(activity), "", busiest, "", findings)


def table(*columns: Column) -> Table:
    return Table(*columns, box=None, expand=True, pad_edge=False, header_style="bold underline")


def ranking(heading: str, unit: str, entries: Sequence[tuple[Text, float]]) -> Table:
    ranked = table(
        Column(Text(heading, no_wrap=True, overflow="ellipsis"), ratio=1),
        Column(unit, justify="right", no_wrap=True),
    )
    for name, per_second in entries:
        ranked.add_row(name, rate(per_second))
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
