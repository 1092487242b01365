"""How `explain --log` reads. The logs may be old, so the state is that at their end."""

import time
from collections.abc import Iterator

import click
from msgspec import structs

from memglass.logs.story import KEPT_EVENTS, LoggedStory
from memglass.views import explain, log, units, wording


def render(story: LoggedStory, everything: bool) -> str:
    # So that "ago" counts from now, and any other day than today is named.
    today = structs.replace(
        story,
        time=time.time(),
        state=log.inert(story.state),
        flush=story.flush and log.made_inert(story.flush),
        history=list(map(log.made_inert, story.history)),
    )
    return explain.render_under(verdict(story, today), today, everything)


def verdict(story: LoggedStory, today: LoggedStory) -> Iterator[str]:
    key, end = click.style(story.key, bold=True), log.stamp(story.time)
    if item := story.item:
        expiry = f"due to expire at {log.stamp(story.time + item.ttl)}" if item.ttl else "no ttl"
        yield f"{key} {click.style('is present', fg='green')} where the logs end, at {end}"
        writer = log.inert(item.writer or "unknown")
        yield f"  last written by {writer} at {explain.when(today, item.written_at)}"
        yield f"  {units.size(item.size)}, flags {item.flags}, {expiry}"
    elif story.state == "unknown":
        yield f"{key} is unknown"
        yield f"  no copy of it is known from {log.stamp(story.remembered_since)} to {end},"
        yield "  which is what the logs cover"
    else:
        yield from explain.verdict(today)
        yield f"  the logs end at {end}"
    if story.last_gap:
        missed = units.counted(story.missed, "event")
        words = f"The logs lack {missed}, which may be of this key. The last gap is at "
        yield click.style(
            wording.paragraph(words + log.stamp(story.last_gap) + ".", "! "), fg="yellow"
        )
    if len(story.history) == KEPT_EVENTS:
        yield f"  Only the last {KEPT_EVENTS:,} events are here; `memglass log --key` has all."
