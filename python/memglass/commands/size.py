"""`memglass size`."""

import click

from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import show
from memglass.reports import size as report


@click.command("size")
@asks_nodes
def command(nodes: Nodes, as_json: bool) -> None:
    """Estimate the miss ratio with less memory, and with more."""
    from memglass.views import size as view

    show(nodes.merged(report.fetch, report.merge), view.render, as_json)
