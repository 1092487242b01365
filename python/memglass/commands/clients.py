"""`memglass clients`."""

import click

from memglass.client import Target
from memglass.commands.options import connects, show
from memglass.reports import clients as report


@click.command("clients")
@connects
def command(target: Target, as_json: bool) -> None:
    """Show who holds connections, and who keeps opening new ones."""
    from memglass.views import clients as view

    show(target.fetch(report.fetch), view.render, as_json)
