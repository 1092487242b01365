"""`memglass tail`."""

from contextlib import suppress
from functools import partial

import click

from memglass.client import printable
from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import escaped_option, key_bytes, show
from memglass.reports import tail as report
from memglass.reports import watch
from memglass.views import tail as view
from memglass.views import units


@click.command("tail")
@asks_nodes
@click.argument("pattern", default="*")
@click.option("--reads", "-r", is_flag=True, help="Show reads too, and why a miss missed.")
@escaped_option
def command(nodes: Nodes, as_json: bool, pattern: str, reads: bool, escaped: bool) -> None:
    """Follow changes to the cache as they happen.

    PATTERN picks keys: * matches any run of bytes, and ? any one byte.
    """
    wanted = key_bytes(pattern, escaped) or b"*"
    with suppress(KeyboardInterrupt):
        streams = nodes.each(
            partial(report.follow, pattern=wanted, reads=reads),
            partial(watch.follow, pattern=wanted, reads=reads),
        )
        where = units.counted(len(streams), "node") if nodes.several else next(iter(streams))
        click.echo(f"Following {printable(wanted)} on {where}. Ctrl-C stops.", err=True)
        width = max(map(len, streams))
        for server, entry in nodes.follow(streams):
            node = server.ljust(width) if nodes.several else ""
            show(entry, partial(view.render, node=node), as_json)
