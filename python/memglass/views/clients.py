"""How `clients` reads: a row for each writer, and a word on those that leak or churn."""

from collections.abc import Iterator

from rich.table import Column

from memglass.reports.clients import WriterUsage
from memglass.views import failures, tables, units, wording

# Fewer connections than this are no trouble, whatever they do.
MANY_CONNECTIONS = 100
# A connection that serves no more requests than this costs more than they do.
FEW_REQUESTS = 20


def render(writers: list[WriterUsage]) -> str:
    headings = ("Open", "Idle 1m", "Opened", "Requests", "Per connection")
    table = tables.table(Column("Writer"), *map(tables.figures, headings), expand=False)
    for usage in writers:
        counts = (usage.open, usage.idle, usage.opened, usage.requests, per_connection(usage))
        table.add_row(tables.Shortened(name(usage)), *(f"{count:,.0f}" for count in counts))
    notes = (wording.paragraph(note, "! ") for usage in writers for note in troubles(usage))
    ends = [f"{name(usage)}: {closures(usage)}" for usage in writers if is_remarkable(usage)]
    closed = ["\n".join(["Closed", *(wording.paragraph(it, "  ") for it in ends)])] if ends else []
    return "\n\n".join([tables.printed(table), *closed, *notes])


def is_remarkable(usage: WriterUsage) -> bool:
    return bool(usage.closed.keys() - {"by_client"})


def closures(usage: WriterUsage) -> str:
    causes = sorted(usage.closed.items(), key=lambda entry: -entry[1])
    return ", ".join(f"{count:,} {failures.closure(cause)}" for cause, count in causes)


def name(usage: WriterUsage) -> str:
    return usage.writer or "(not logged in)"


def per_connection(usage: WriterUsage) -> float:
    return usage.requests / max(usage.opened, 1)


def troubles(usage: WriterUsage) -> Iterator[str]:
    # Of its connections to memcached, only the open ones are known.
    little_used = usage.opened >= usage.open and per_connection(usage) <= FEW_REQUESTS
    average = f"with an average of {round(per_connection(usage), 1):g} requests for each"
    if usage.open >= MANY_CONNECTIONS:
        leak = f"{name(usage)} may be leaking connections: it holds {usage.open:,} open"
        advice = "Close each client after use, or share one pool."
        if 2 * usage.idle >= usage.open:
            yield f"{leak}, and {usage.idle:,} have been silent for a minute. {advice}"
        elif little_used and 2 * usage.open >= usage.opened:
            yield f"{leak}, {average}. {advice}"
    if churns(usage):
        yield (
            f"{name(usage)} churns connections: it has opened {usage.opened:,}, {average}. "
            "Keep connections open between requests."
        )
    if usage.without_login:
        yield (
            f"{name(usage)} has not logged in on {units.counted(usage.without_login, 'connection')}"
            ', which login_mode = "enforce" would refuse.'
        )


def churns(usage: WriterUsage) -> bool:
    """A probe must connect anew, and a client that fails has worse troubles."""
    ordinary = sum(usage.closed.get(cause, 0) for cause in ("by_client", "reset"))
    # An older release gives no causes.
    closed = ordinary if usage.closed else usage.opened - usage.open
    return closed >= MANY_CONNECTIONS and usage.requests <= FEW_REQUESTS * (closed + usage.open)
