"""How `doctor --log` reads: what was unusual about a period, and then its findings."""

from collections.abc import Iterator, Sequence

import click
from msgspec import structs

from memglass.logs.period import Flush, Period
from memglass.logs.surprises import Burst, Share, Standout
from memglass.reports.findings import FindingGroup
from memglass.reports.merging import grouped
from memglass.views import doctor, units, wording
from memglass.views.log import inert, made_inert, stamp

# Of writers, and of families. The JSON has them all.
MOST_STANDOUTS = 6
FLUSH_DEEDS = {"flushed": "flushed the cache", "scheduled": "asked for a flush with a delay"}


def render(period: Period) -> str:
    sections = [
        overview(period),
        flushes(period),
        bursts(period.bursts),
        standouts(period, "writer", "Writers"),
        standouts(period, "family", "Families"),
    ]
    told = ["\n".join(lines) for section in sections if (lines := list(section))]
    return "\n\n".join([*told, doctor.render(list(map(inert_group, period.findings)))])


def overview(period: Period) -> Iterator[str]:
    length = units.duration(period.until - period.since)
    yield heading(f"{stamp(period.since)} to {stamp(period.until)} ({length})")
    totals = ", ".join(amount_of(*total) for total in period.totals.items())
    yield wording.paragraph(f"{units.counted(period.events, 'event')}: {totals}.", "  ")
    if period.compared_since is None:
        yield "  The logs have no time before it to compare with."
    else:
        before = units.duration(period.since - period.compared_since)
        yield f"  It is compared with the {before} before."
    if not (period.flushes or period.bursts or period.standouts):
        yield "  There was no flush or burst, and nothing stands out."
    if period.missed:
        gap = f"  The logs lack {units.counted(period.missed, 'event')} of this period."
        yield click.style(gap, fg="yellow")


def flushes(period: Period) -> Iterator[str]:
    if period.flushes:
        yield heading("Flushes")
    yield from (timed(flush.event.time, flush_deed(flush)) for flush in period.flushes)
    if more := period.flush_count - len(period.flushes):
        yield f"  and {more:,} more, which `memglass log --op flush_all` lists"


def flush_deed(flush: Flush) -> str:
    event = flush.event
    deed = FLUSH_DEEDS.get(event.outcome, "was refused a flush")
    return f"{wording.who(event.writer, event.address)} {deed}, in {flush.file}"


def bursts(found: Sequence[Burst]) -> Iterator[str]:
    if found:
        yield heading("Bursts")
    for burst in found:
        length = units.duration(burst.end - burst.start)
        words = f"{amount_of(burst.measure, burst.count)} in {length}"
        words += f", of {shares(burst.families, burst.count)}"
        if burst.measure == "deletes":
            words += f", by {shares(burst.writers, burst.count)}" if burst.writers else ""
        elif burst.written and burst.writers:
            family, writer = burst.written[0], burst.writers[0]
            words += (
                f". Meanwhile the most was written by {writer.name} ({units.size(writer.amount)})"
                f", and to {family.name} ({units.size(family.amount)})"
            )
        yield timed(burst.start, f"{words}.")


def shares(largest: Sequence[Share], whole: int) -> str:
    telling = [it for it in largest if it.amount * 20 >= whole] or largest[:1]
    return ", ".join(f"{it.name} ({it.amount / whole:.0%})" for it in telling)


def standouts(period: Period, kind: str, title: str) -> Iterator[str]:
    subjects = grouped([(it for it in period.standouts if it.kind == kind)], lambda it: it.name)
    if subjects:
        yield heading(f"{title} that stand out")
    for changes in subjects[:MOST_STANDOUTS]:
        yield f"  {click.style(inert(changes[0].name), bold=True)}"
        yield from (f"    {change(it)}" for it in changes)
    if more := len(subjects[MOST_STANDOUTS:]):
        yield f"  and {more:,} more, which --json lists"


def change(standout: Standout) -> str:
    usual = units.size(standout.usual) if standout.measure == "bytes" else f"{standout.usual:,}"
    way = "up" if standout.amount > standout.usual else "down"
    return f"{amount_of(standout.measure, standout.amount)}, {way} from {usual}"


def amount_of(measure: str, amount: int) -> str:
    if measure == "bytes":
        return f"{units.size(amount)} written"
    return units.counted(amount, measure.removesuffix("s"))


def timed(time: float, words: str) -> str:
    return wording.paragraph(inert(words), f"  {stamp(time)}  ")


def heading(text: str) -> str:
    return click.style(text, bold=True)


def inert_group(group: FindingGroup) -> FindingGroup:
    example = group.example and made_inert(group.example)
    return structs.replace(group, finding=inert(group.finding), example=example)
