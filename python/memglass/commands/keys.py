"""`memglass keys`."""

from functools import partial

import click

from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import show
from memglass.reports import keys as report


@click.command("keys")
@asks_nodes
@click.option("--all", "-a", "everything", is_flag=True, help="Show the small families too.")
def command(nodes: Nodes, as_json: bool, everything: bool) -> None:
    """Show what fills the cache, and why reads miss.

    There is a row for each family of similar keys, with the largest first.
    """
    from memglass.views import keys as view

    families = nodes.merged(report.fetch, report.merge)
    show(families, partial(view.render, everything=everything), as_json)
