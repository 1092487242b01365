"""`memglass doctor`."""

import sys

import click

from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import show
from memglass.commands.times import parse_duration
from memglass.reports import doctor as report
from memglass.reports.comparing import Comparer
from memglass.views import doctor as view


@click.command("doctor")
@click.option(
    "--since",
    metavar="TIME",
    callback=parse_duration,
    help="Count only what was seen in the last TIME, such as 10m.",
)
@click.option("--fail", is_flag=True, help="Exit with status 1 if there is any finding.")
@asks_nodes
def command(nodes: Nodes, as_json: bool, since: int | None, fail: bool) -> None:
    """List the mistakes that clients have made, worst first, with fixes."""
    answers = nodes.each(lambda client: report.fetch(client, since))
    groups, *_ = results = list(answers.values())
    if nodes.several:
        comparer = Comparer(nodes.pool, answers)
        groups = report.worst_first([*report.merge(results), *comparer.findings(since)])
        nodes.note_missing(comparer.missing)
    show(groups, view.render, as_json)
    if fail and groups:
        sys.exit(1)
