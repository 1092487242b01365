"""`memglass stats`."""

from functools import partial

import click

from memglass.client import Target
from memglass.commands.options import connects
from memglass.reports import stats as report
from memglass.views import json
from memglass.views import stats as view


@click.command("stats")
@connects
@click.argument("group", type=click.Choice(report.GROUPS), required=False)
@click.option("--all", "-a", "everything", is_flag=True, help="List every field.")
def command(target: Target, as_json: bool, group: str | None, everything: bool) -> None:
    """Sum up the server's counters, or list one group of them."""
    stats = target.fetch(partial(report.fetch, group=group or ""))
    if as_json:
        click.echo(json.render(stats.values()))
    elif not stats.fields:
        click.echo("Nothing to list.", err=True)
    else:
        click.echo(view.render_fields(stats) if group or everything else view.render(stats))
