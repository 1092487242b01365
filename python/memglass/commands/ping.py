"""`memglass ping`."""

import click

from memglass.client import Target
from memglass.commands.options import connects, show
from memglass.reports import ping as report
from memglass.views import ping as view


@click.command("ping")
@connects
def command(target: Target, as_json: bool) -> None:
    """Exit with 0 if the server answers, and 1 if not."""
    show(target.fetch(report.fetch), view.render, as_json)
