"""`memglass keys`."""

from functools import partial

import click

from memglass.client import Target
from memglass.commands.options import connects, show
from memglass.reports import keys as report


@click.command("keys")
@connects
@click.option("--all", "-a", "everything", is_flag=True, help="Show the small families too.")
def command(target: Target, as_json: bool, everything: bool) -> None:
    """Show what fills the cache, and why reads miss.

    There is a row for each family of similar keys, with the largest first.
    """
    from memglass.views import keys as view

    show(target.fetch(report.fetch), partial(view.render, everything=everything), as_json)
