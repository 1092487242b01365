"""`memglass tail`."""

from contextlib import suppress

import click

from memglass.client import Target, printable
from memglass.commands.options import connects, escaped_option, key_bytes, show
from memglass.reports import tail as report
from memglass.views import tail as view


@click.command("tail")
@connects
@click.argument("pattern", default="*")
@click.option("--reads", "-r", is_flag=True, help="Show reads too, and why a miss missed.")
@escaped_option
def command(target: Target, as_json: bool, pattern: str, reads: bool, escaped: bool) -> None:
    """Follow changes to the cache as they happen.

    PATTERN picks keys: * matches any run of bytes, and ? any one byte.
    """
    wanted = key_bytes(pattern, escaped) or b"*"
    with target.connect() as client, suppress(KeyboardInterrupt):
        entries = report.follow(client, wanted, reads)
        click.echo(f"Following {printable(wanted)} on {client.server}. Ctrl-C stops.", err=True)
        for entry in entries:
            show(entry, view.render, as_json)
