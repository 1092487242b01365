"""`memglass ping`."""

import click

from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import show
from memglass.reports import ping as report
from memglass.views import ping as view


@click.command("ping")
@asks_nodes
def command(nodes: Nodes, as_json: bool) -> None:
    """Exit with 0 if every server answers, and 1 if not."""
    from memglass.views import nodes as pool_view

    pings = list(nodes.each(report.fetch).values())
    if nodes.several:
        show(pings, pool_view.render_pings, as_json)
    else:
        show(pings[0], view.render, as_json)
