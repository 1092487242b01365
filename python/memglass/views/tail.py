"""How `tail` reads: a line for each event."""

import click

from memglass.events import StoreEvent
from memglass.reports.tail import Gap
from memglass.views import units, wording


def render(event: StoreEvent | Gap, node: str = "") -> str:
    column = node and f"{node}  "
    if isinstance(event, Gap):
        skipped = units.counted(event.skipped, "event")
        return click.style(f"... {column}skipped {skipped}: this reader fell behind", fg="yellow")
    key = click.style(event.key or "(every key)", bold=True)
    line = (
        f"{units.clock(event.time)}  {column}{event.writer or '-':9}  {event.op:7}  {key}  "
        f"{wording.outcome(event)}  {wording.detail(event)}"
    )
    return "\n".join([line.rstrip(), *wording.warnings(event)])
