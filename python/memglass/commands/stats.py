"""`memglass stats`."""

from functools import partial

import click

from memglass.commands.nodes import Nodes, asks_nodes
from memglass.reports import stats as report
from memglass.views import json
from memglass.views import stats as view


@click.command("stats")
@asks_nodes
@click.argument("group", type=click.Choice(report.GROUPS), required=False)
@click.option("--all", "-a", "everything", is_flag=True, help="List every field.")
def command(nodes: Nodes, as_json: bool, group: str | None, everything: bool) -> None:
    """Sum up the server's counters, or list one group of them."""
    from memglass.views import nodes as pool_view

    results = list(nodes.each(partial(report.fetch, group=group or "")).values())
    stats = results[0]
    if nodes.several and as_json:
        click.echo(json.render([{"server": node.server} | node.values() for node in results]))
    elif nodes.several:
        render = pool_view.render_fields if group or everything else pool_view.render_stats
        click.echo(render(results))
    elif as_json:
        click.echo(json.render(stats.values()))
    elif not stats.fields:
        click.echo("Nothing to list.", err=True)
    else:
        click.echo(view.render_fields(stats) if group or everything else view.render(stats))
