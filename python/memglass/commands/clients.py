"""`memglass clients`."""

import click

from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import show
from memglass.reports import clients as report


@click.command("clients")
@asks_nodes
def command(nodes: Nodes, as_json: bool) -> None:
    """Show who holds connections, and who keeps opening new ones."""
    from memglass.views import clients as view

    show(nodes.merged(report.fetch, report.merge, report.fetch_open), view.render, as_json)
