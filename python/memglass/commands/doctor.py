"""`memglass doctor`."""

import click

from memglass.client import Target
from memglass.commands.options import connects, show
from memglass.reports import doctor as report
from memglass.views import doctor as view


@click.command("doctor")
@connects
def command(target: Target, as_json: bool) -> None:
    """List the mistakes that clients have made, with fixes."""
    show(target.fetch(report.fetch), view.render, as_json)
