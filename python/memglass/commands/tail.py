"""`memglass tail`: events as they happen."""

from contextlib import suppress

import click
import msgspec

from memglass.client import Json, Target, inert
from memglass.commands import units, wording
from memglass.commands.options import connects, echo_json, escaped_option, key_bytes
from memglass.events import StoreEvent


@click.command()
@connects
@click.argument("pattern", default="*")
@escaped_option
def tail(target: Target, as_json: bool, pattern: str, escaped: bool) -> None:
    """Follow changes to the cache as they happen.

    PATTERN picks keys: * matches any run of bytes, and ? any one byte.
    """
    wanted = key_bytes(pattern, escaped) or b"*"
    with target.connect() as client, suppress(KeyboardInterrupt):
        entries = client.tail(wanted)
        click.echo(f"Following {inert(wanted)} on {target.endpoint}. Ctrl-C stops.", err=True)
        for entry in entries:
            if as_json:
                echo_json({"skipped": entry} if isinstance(entry, int) else entry)
            else:
                click.echo(describe(entry))


def describe(entry: Json | int) -> str:
    if isinstance(entry, int):
        skipped = units.counted(entry, "event")
        return click.style(f"... skipped {skipped}: this reader fell behind", fg="yellow")
    event = msgspec.convert(entry, StoreEvent)
    key = click.style(event.key or "(every key)", bold=True)
    line = (
        f"{units.clock(event.time)}  {event.writer or '-':9}  {event.op:7}  {key}  "
        f"{wording.outcome(event)}  {wording.detail(event)}"
    )
    return "\n".join([line.rstrip(), *wording.warnings(event)])
