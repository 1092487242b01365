"""How `top` looks. Users' text reaches rich only inside `Text`, so it is never read as markup."""

import os
import select
import sys
import termios
import tty
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click
from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from memglass.commands import stats, units
from memglass.commands.top import Frame

FINDING_ROWS = 5
# The title, three lines of totals, two headings, and a blank line before each of the three parts.
OTHER_ROWS = 9
ROWS_WHEN_PRINTED = 24


def print_once(frame: Frame) -> None:
    console = Console()
    with console.capture() as capture:
        console.print(layout(frame, ROWS_WHEN_PRINTED, overflow_folds=True))
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()))


@contextmanager
def full_screen() -> Iterator[Callable[[Frame], None]]:
    saved = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        with Live(screen=True, auto_refresh=False) as live:
            yield lambda frame: live.update(
                layout(frame, live.console.height, hint="q quits"), refresh=True
            )
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, saved)


def wait_for_key(seconds: float) -> None:
    """Return after `seconds`, or sooner on a key. `q` is as good as Ctrl-C."""
    pressed, _, _ = select.select([sys.stdin], [], [], seconds)
    if pressed and os.read(sys.stdin.fileno(), 1) in (b"q", b"Q", b""):
        raise KeyboardInterrupt


def layout(frame: Frame, height: int, hint: str = "", overflow_folds: bool = False) -> Group:
    """With `overflow_folds`, a long key takes more lines instead of being cut short."""

    def name(text: str) -> Text:
        if overflow_folds:
            return Text(text, overflow="fold")
        return Text(text, overflow="ellipsis", no_wrap=True)

    title = Table.grid(Column(no_wrap=True), Column(justify="right"), expand=True)
    title.add_row(Text(frame.title, "bold"), Text(hint, "dim"))

    rows = max(height - OTHER_ROWS - FINDING_ROWS, 1)
    keys = [(name(entry.key), entry.per_second) for entry in frame.keys[:rows]]
    writers = [(name(entry.writer), entry.per_second) for entry in frame.writers[:rows]]
    busiest = Table.grid(Column(ratio=3), Column(ratio=2), expand=True, padding=(0, 2))
    busiest.add_row(
        ranking("Hottest keys", "per s", keys), ranking("Busiest writers", "writes/s", writers)
    )

    findings = table(
        Column("Findings", min_width=8), Column(), Column("writer"), Column("key", ratio=1)
    )
    for event in frame.findings[:FINDING_ROWS]:
        findings.add_row(
            f"{units.local_time(event.time):%H:%M:%S}",
            Text(event.findings[0] + " +" * (len(event.findings) > 1), "red"),
            name(event.writer or "-"),
            name(event.key or "-"),
        )
    if not frame.findings:
        findings.add_row(Text("none", "dim"))
    return Group(title, "", totals(frame), "", busiest, "", findings)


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


def totals(frame: Frame) -> Text:
    """A narrow terminal cuts the lines short. A table would cut every figure in them."""
    rates = frame.per_second
    columns = [
        {
            "reads/s": rate(rates["hits"] + rates["misses"]),
            "writes/s": rate(rates["writes"]),
            "deletes/s": rate(rates["deletes"]),
        },
        {
            "hit ratio": "-" if frame.hit_ratio is None else f"{frame.hit_ratio:.1%}",
            "evictions/s": rate(rates["evictions"]),
            "connections": f"{frame.connections:,}",
        },
        {
            "memory": stats.memory(frame.bytes, frame.limit_bytes),
            "items": f"{frame.items:,}",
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
