"""How `explain` reads: a key's state, its timeline, and fixes for the findings in it."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from memglass.reports.explain import Explanation, node_of
from memglass.views import units, wording
from memglass.views.repeats import Stretch, of_story

# With the verdict, a finding and its fix, this many fill a 24-line terminal.
RECENT_LINES = 10
NAMED_WRITERS = 3

VERDICTS = {
    "present": ("is present", "green"),
    "expired": ("has expired", "yellow"),
    "evicted": ("was evicted to make room", "yellow"),
    "deleted": ("was deleted", "yellow"),
    "flushed": ("was flushed", "yellow"),
    "unknown": ("is unknown", None),
}


def render(story: Explanation, everything: bool) -> str:
    return render_under(verdict(story), story, everything)


def render_under(heading: Iterable[str], story: Explanation, everything: bool) -> str:
    sections = [
        heading,
        suggestions(story),
        timeline(story, everything),
        limit(story),
        fixes(story),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def when(story: Explanation, moment: float) -> str:
    then = units.local_time(moment)
    today = then.date() == units.local_time(story.time).date()
    stamp = f"{then:%H:%M:%S}" if today else f"{then:%Y-%m-%d %H:%M:%S}"
    return f"{stamp} ({units.duration(story.time - moment)} ago)"


def verdict(story: Explanation, where: str = "") -> Iterator[str]:
    words, colour = VERDICTS.get(story.state, (story.state, None))
    yield f"{click.style(story.key, bold=True)} {click.style(words, fg=colour)}{where}"
    if item := story.item:
        expiry = f"expires in {units.duration(item.ttl)}" if item.ttl else "never expires"
        yield f"  last written by {item.writer or 'unknown'} at {when(story, item.written_at)}"
        yield f"  {units.size(item.size)}, flags {item.flags}, {expiry}"
        if item.flash_bytes is not None:
            yield f"  its value is on flash, where it takes {units.size(item.flash_bytes)}"
    elif story.hidden_by:
        yield f"  the rule {story.hidden_by} hides such keys from you; ask as one of its readers"
    elif story.state == "unknown":
        yield f"  never stored, or gone before {when(story, story.remembered_since)},"
        yield "  which is as far back as the server remembers"
    elif story.left_at is not None:
        yield f"  gone since {when(story, story.left_at)}"
    if flush := story.flush:
        yield f"  flush_all was sent by {wording.who(flush.writer, flush.address)}"


def suggestions(story: Explanation) -> Iterator[str]:
    if story.similar_keys:
        yield "Did you mean a key with another prefix? Frameworks add their own. Present now:"
        yield from (f"  {click.style(key, bold=True)}" for key in story.similar_keys)


def timeline(story: Explanation, everything: bool) -> Iterator[str]:
    if story.history_since is None:
        yield "No history: it is turned off, or narrowed to other keys."
        return
    if not story.history:
        if story.state != "unknown":
            yield f"No events since {when(story, story.history_since)}; older ones are forgotten."
        return

    stretches = [Stretch([event], 1) for event in story.history]
    chosen = set(range(len(stretches)))
    if not everything:
        stretches = of_story(story)
        chosen = worth_showing(stretches)
    shown = [event for index in chosen for event in stretches[index].last_round]
    writers = max(len(event.writer or "-") for event in shown)
    nodes = max(len(node_of(event) or "") for event in shown)
    ops = max(len(event.op) for event in shown)
    outcomes = max(len(event.outcome) for event in shown)
    day = units.local_time(story.time).date()
    if older := story.older_events - (story.older_repeats if stretches[0].untold else 0):
        yield click.style(f"... {units.counted(older, 'older event')}", dim=True)
    for is_shown, run in groupby(enumerate(stretches), key=lambda entry: entry[0] in chosen):
        if not is_shown:
            hidden = sum(len(stretch.events) + stretch.untold for _, stretch in run)
            yield click.style(f"... {units.counted(hidden, 'event')} (see --all)", dim=True)
            continue
        for _, stretch in run:
            for event in stretch.last_round:
                if (date := units.local_time(event.time).date()) != day:
                    day = date
                    yield click.style(str(day), bold=True)
                node = f"{node_of(event):{nodes}}  " if nodes else ""
                yield (
                    f"{units.clock(event.time)}  {node}{event.writer or '-':{writers}}  "
                    f"{event.op:{ops}}  {wording.outcome(event, outcomes)}  {wording.detail(event)}"
                ).rstrip()
                yield from wording.warnings(event)
            if stretch.rounds > 1:
                yield click.style(repetition(story, stretch), dim=True)


def repetition(story: Explanation, stretch: Stretch) -> str:
    length = len(stretch.last_round)
    what = "" if length == 1 else f"these {length} events, "
    since = (stretch.untold and story.repeats_since) or stretch.events[0].time
    words = f"{what}{stretch.all_rounds:,} times since {when(story, since)}"
    writers = sorted({event.writer for event in stretch.events if event.writer})
    if not {event.writer for event in stretch.last_round}.issuperset(writers):
        few = len(writers) <= NAMED_WRITERS
        words += f", by {' and '.join(writers) if few else units.counted(len(writers), 'writer')}"
    sizes = {event.size for event in stretch.events if event.size is not None}
    if len(sizes) > length:
        words += f", with {units.size(min(sizes))} to {units.size(max(sizes))}"
    return wording.paragraph(words, "  ^ ")


def worth_showing(stretches: list[Stretch]) -> set[int]:
    """The latest stretches, and the latest case of each finding with what led to it."""
    cases = {
        finding: index
        for index, stretch in enumerate(stretches)
        for event in stretch.last_round
        for finding in event.findings
    }
    chosen = {*cases.values(), *(index - 1 for index in cases.values() if index)}
    lines = 0
    for index, stretch in reversed(list(enumerate(stretches))):
        lines += len(stretch.last_round) + (stretch.rounds > 1)
        if lines > RECENT_LINES:
            break
        chosen.add(index)
    return chosen


def limit(story: Explanation) -> Iterator[str]:
    """In exact bytes, since a value of 1 MiB is already too large for a limit of 1 MiB."""
    refused = [event for event in story.history if event.outcome == "too_large"]
    if not (refused and story.size_limit):
        return
    event, size = refused[-1], refused[-1].size or 0
    if event.op in ("append", "prepend") and event.previous:
        size += event.previous.size
    yield wording.paragraph(
        f"The {event.op} needed {size:,} bytes, and this key can hold "
        f"{story.size_limit.value_bytes:,}. An item may take "
        f"{units.size(story.size_limit.item_bytes)} (-I), with its key and header.",
        "Limit: ",
    )


def fixes(story: Explanation) -> Iterator[str]:
    findings = dict.fromkeys(finding for event in story.history for finding in event.findings)
    for finding in findings:
        if len(findings) == 1:
            yield wording.fix(finding)
        else:
            yield f"{finding}\n{wording.fix(finding, '  ')}"
