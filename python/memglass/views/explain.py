"""How `explain` reads: a key's state, its timeline, and fixes for the findings in it."""

from collections.abc import Iterator
from itertools import groupby

import click

from memglass.events import StoreEvent
from memglass.reports.explain import Explanation
from memglass.views import units, wording

# With the verdict, a finding and its fix, this many fill a 24-line terminal.
RECENT_EVENTS = 10

VERDICTS = {
    "present": ("is present", "green"),
    "expired": ("has expired", "yellow"),
    "evicted": ("was evicted to make room", "yellow"),
    "deleted": ("was deleted", "yellow"),
    "flushed": ("was flushed", "yellow"),
    "unknown": ("is unknown", None),
}


def render(story: Explanation, everything: bool) -> str:
    sections = [verdict(story), timeline(story, everything), fixes(story)]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def when(story: Explanation, moment: float) -> str:
    then = units.local_time(moment)
    today = then.date() == units.local_time(story.time).date()
    stamp = f"{then:%H:%M:%S}" if today else f"{then:%Y-%m-%d %H:%M:%S}"
    return f"{stamp} ({units.duration(story.time - moment)} ago)"


def verdict(story: Explanation) -> Iterator[str]:
    words, colour = VERDICTS.get(story.state, (story.state, None))
    yield f"{click.style(story.key, bold=True)} {click.style(words, fg=colour)}"
    if item := story.item:
        expiry = f"expires in {units.duration(item.ttl)}" if item.ttl else "never expires"
        yield f"  last written by {item.writer or 'unknown'} at {when(story, item.written_at)}"
        yield f"  {units.size(item.size)}, flags {item.flags}, {expiry}"
    elif story.state == "unknown":
        yield f"  never stored, or gone before {when(story, story.remembered_since)},"
        yield "  which is as far back as the server remembers"
    elif story.left_at is not None:
        yield f"  gone since {when(story, story.left_at)}"


def timeline(story: Explanation, everything: bool) -> Iterator[str]:
    if story.history_since is None:
        yield "No history: it is turned off, or narrowed to other keys."
        return
    if not story.history:
        if story.state != "unknown":
            yield f"No events since {when(story, story.history_since)}; older ones are forgotten."
        return

    chosen = range(len(story.history)) if everything else worth_showing(story.history)
    shown = [story.history[index] for index in chosen]
    writers = max(len(event.writer or "-") for event in shown)
    ops = max(len(event.op) for event in shown)
    outcomes = max(len(event.outcome) for event in shown)
    day = units.local_time(story.time).date()
    for is_shown, run in groupby(enumerate(story.history), key=lambda entry: entry[0] in chosen):
        events = [event for _, event in run]
        if not is_shown:
            yield click.style(f"... {units.counted(len(events), 'event')} (see --all)", dim=True)
            continue
        for event in events:
            if (date := units.local_time(event.time).date()) != day:
                day = date
                yield click.style(str(day), bold=True)
            yield (
                f"{units.clock(event.time)}  {event.writer or '-':{writers}}  {event.op:{ops}}  "
                f"{wording.outcome(event, outcomes)}  {wording.detail(event)}"
            ).rstrip()
            yield from wording.warnings(event)


def worth_showing(history: list[StoreEvent]) -> set[int]:
    """The latest events, and the latest case of each finding with the event that led to it."""
    cases = {finding: index for index, event in enumerate(history) for finding in event.findings}
    recent = range(len(history))[-RECENT_EVENTS:]
    return {*recent, *cases.values(), *(index - 1 for index in cases.values() if index)}


def fixes(story: Explanation) -> Iterator[str]:
    findings = dict.fromkeys(finding for event in story.history for finding in event.findings)
    for finding in findings:
        if len(findings) == 1:
            yield wording.fix(finding)
        else:
            yield f"{finding}\n{wording.fix(finding, '  ')}"
