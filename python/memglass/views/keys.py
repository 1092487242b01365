"""How `keys` reads: a line of figures for each family, and under it what explains them."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from memglass.reports.keys import FamilyReport
from memglass.views import tables, units

# A family outside the largest few is shown only if it has this share of the misses, the traffic or
# the time lost.
LARGEST = 15
NOTABLE_SHARE = 0.01

# Each is wide enough for any figure, so that the rows line up.
WIDTHS = {"Items": 6, "Memory": 10, "Reads": 6, "Hit": 6, "Sent": 10}


def render(families: list[FamilyReport], everything: bool) -> str:
    if not families:
        return "The cache is empty, and nothing has been read."
    shown = families if everything else worth_showing(families)
    memory = sum(family.bytes for family in families)
    name_width = Console().width - sum(width + 1 for width in WIDTHS.values())
    parts: list[RenderableType] = [row("Family", *WIDTHS, style="bold underline")]
    for family in shown:
        name = title(family)
        # A pattern is worth having whole: it can be given to `tail`, or named in `[families]`.
        if cell_len(name) > name_width:
            parts.append(Text(name, "bold", overflow="fold"))
            name = ""
        parts.append(row(name, *figures(family), style="bold"))
        lines = {"": fate(family, memory), "misses: ": why_missed(family), "fills: ": cost(family)}
        for label, clauses in lines.items():
            if words := ", ".join(clauses):
                parts.append(Padding(Text(label + words), (0, 0, 0, 2), expand=False))
    if hidden := len(families) - len(shown):
        size = units.size(memory - sum(family.bytes for family in shown))
        parts.append(Text(f"... {hidden} more, with {size} (see --all)", "dim"))
    return tables.printed(Group(*parts))


def worth_showing(families: list[FamilyReport]) -> list[FamilyReport]:
    misses = sum(family.misses for family in families)
    sent = sum(family.bytes_sent for family in families)
    lost = sum(family.fill_seconds for family in families)
    return families[:LARGEST] + [
        family
        for family in families[LARGEST:]
        if family.misses > NOTABLE_SHARE * misses
        or family.bytes_sent > NOTABLE_SHARE * sent
        or family.fill_seconds > NOTABLE_SHARE * lost
    ]


def row(name: str, *cells: str, style: str) -> Table:
    columns = (Column(width=width + 1, justify="right") for width in WIDTHS.values())
    grid = Table.grid(Column(ratio=1), *columns, expand=True)
    grid.add_row(*(Text(cell, style) for cell in (name, *cells)))
    return grid


def title(family: FamilyReport) -> str:
    return f"{family.name} ({family.pattern})" if family.name else family.pattern


def figures(family: FamilyReport) -> list[str]:
    reads = family.hits + family.misses
    return [
        units.brief(family.items),
        units.size(family.bytes),
        units.brief(reads),
        units.share(family.hits, reads),
        units.size(family.bytes_sent),
    ]


def fate(family: FamilyReport, memory: int) -> Iterator[str]:
    if family.bytes >= NOTABLE_SHARE * memory > 0:
        yield f"{percent(family.bytes, memory)} of memory"
    if family.compressed_items:
        yield f"compressed {1 + family.saved_bytes / family.bytes:.1f}x"
    if family.flash_items:
        yield on_flash(family)
    if family.writes:
        yield authors(family)
        yield f"{percent(max(family.writes - family.writes_read, 0), family.writes)} never read"
    if family.evictions:
        age = units.duration(family.evicted_age_seconds / family.evictions)
        yield f"{family.evictions:,} evicted at age {age}"


def on_flash(family: FamilyReport) -> str:
    return (
        f"{percent(family.flash_items, family.items)} on flash in {units.size(family.flash_bytes)}"
    )


def authors(family: FamilyReport) -> str:
    writer, writes = max(family.writers.items(), key=lambda entry: entry[1], default=("", 0))
    if writes == family.writes:
        return f"written by {writer}"
    # Among many writers the server's counts are only lower bounds.
    if 2 * sum(family.writers.values()) < family.writes:
        return "many writers"
    return f"{percent(writes, family.writes)} written by {writer}"


def why_missed(family: FamilyReport) -> Iterator[str]:
    for reason, count in sorted(family.miss_reasons.items(), key=lambda entry: -entry[1]):
        if count:
            words = "never stored" if reason == "unknown" else reason
            yield f"{percent(count, family.misses)} {words}"


def cost(family: FamilyReport) -> Iterator[str]:
    if family.fills:
        yield f"{family.fills:,} at {fill_time(family)} each"
        yield f"{units.duration(family.fill_seconds)} lost to misses"


def fill_time(family: FamilyReport) -> str:
    mean = family.fill_seconds / family.fills
    return units.duration(mean) if mean >= 0.001 else "<1ms"


def percent(part: int, whole: int) -> str:
    """Never 0% for a few, nor 100% for nearly all."""
    rounded = round(100 * part / whole)
    if rounded == 0 and part:
        return "<1%"
    return ">99%" if rounded == 100 and part < whole else f"{rounded}%"
