"""`memglass explain`: a key's state, and the story of how it came to be."""

from collections.abc import Iterator
from itertools import groupby

import click
import msgspec

from memglass.client import Target
from memglass.commands import units, wording
from memglass.commands.options import connects, echo_json, escaped_option, key_bytes
from memglass.events import StoreEvent

MAX_KEY_BYTES = 250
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


class Item(msgspec.Struct):
    writer: str | None
    written_at: float
    flags: int
    ttl: float
    size: int


class Explanation(msgspec.Struct):
    key: str
    state: str
    time: float
    history: list[StoreEvent]
    item: Item | None
    left_at: float | None
    remembered_since: float
    history_since: float | None

    def when(self, moment: float) -> str:
        then = units.local_time(moment)
        today = then.date() == units.local_time(self.time).date()
        stamp = f"{then:%H:%M:%S}" if today else f"{then:%Y-%m-%d %H:%M:%S}"
        return f"{stamp} ({units.duration(self.time - moment)} ago)"


@click.command()
@connects
@click.argument("key")
@click.option("--all", "-a", "everything", is_flag=True, help="Show every remembered event.")
@escaped_option
def explain(target: Target, as_json: bool, key: str, everything: bool, escaped: bool) -> None:
    """Show a key's state and what happened to it."""
    wanted = key_bytes(key, escaped)
    if not 1 <= len(wanted) <= MAX_KEY_BYTES:
        raise click.UsageError(f"a key has 1 to {MAX_KEY_BYTES} bytes, not {len(wanted)}")
    with target.connect() as client:
        reply = client.explain(wanted)
    if as_json:
        echo_json(reply)
        return
    story = msgspec.convert(reply, Explanation)
    sections = [verdict(story), timeline(story, everything), fixes(story)]
    click.echo("\n\n".join(filter(None, map("\n".join, sections))))
    if story.state == "unknown" and wanted != key_bytes(key, escaped=True):
        click.echo("\nIf you copied this key from memglass's output, add --escaped.")
    elif story.state == "unknown" and b"*" in wanted:
        click.echo("\nexplain takes one whole key. `memglass tail` takes a pattern.")


def verdict(story: Explanation) -> Iterator[str]:
    words, colour = VERDICTS.get(story.state, (story.state, None))
    yield f"{click.style(story.key, bold=True)} {click.style(words, fg=colour)}"
    if item := story.item:
        expiry = f"expires in {units.duration(item.ttl)}" if item.ttl else "never expires"
        yield f"  last written by {item.writer or 'unknown'} at {story.when(item.written_at)}"
        yield f"  {units.size(item.size)}, flags {item.flags}, {expiry}"
    elif story.state == "unknown":
        yield f"  never stored, or gone before {story.when(story.remembered_since)},"
        yield "  which is as far back as the server remembers"
    elif story.left_at is not None:
        yield f"  gone since {story.when(story.left_at)}"


def timeline(story: Explanation, everything: bool) -> Iterator[str]:
    if story.history_since is None:
        yield "No history: it is turned off, or narrowed to other keys."
        return
    if not story.history:
        if story.state != "unknown":
            yield f"No events since {story.when(story.history_since)}; older ones are forgotten."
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
