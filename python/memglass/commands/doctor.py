"""`memglass doctor`."""

import re
import sys

import click

from memglass.client import Target
from memglass.commands.options import connects, show
from memglass.reports import doctor as report
from memglass.views import doctor as view
from memglass.views.units import SECONDS_IN

MAX_SECONDS = 2**32 - 1


def parse_duration(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> int | None:
    if text is None:
        return None
    if not re.fullmatch(r"([0-9]{1,12}[dhms] *)+|[0-9]{1,12}", text):
        raise click.BadParameter(f"give a time such as 90s, 10m, 1h30m or 2d, not {text!r}")
    parts = re.findall(r"([0-9]+)([dhms]?)", text)
    return min(sum(int(amount) * SECONDS_IN[unit or "s"] for amount, unit in parts), MAX_SECONDS)


@click.command("doctor")
@click.option(
    "--since",
    metavar="TIME",
    callback=parse_duration,
    help="Count only what was seen in the last TIME, such as 10m.",
)
@click.option("--fail", is_flag=True, help="Exit with status 1 if there is any finding.")
@connects
def command(target: Target, as_json: bool, since: int | None, fail: bool) -> None:
    """List the mistakes that clients have made, worst first, with fixes."""
    groups = target.fetch(lambda client: report.fetch(client, since))
    show(groups, view.render, as_json)
    if fail and groups:
        sys.exit(1)
