"""`memglass doctor`."""

import sys
import time
from collections.abc import Sequence
from typing import Any

import click

from memglass.commands.log_files import logs_option, named_logs, reading
from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import connection_options, ending_cleanly, json_option, show
from memglass.commands.times import duration_in, moment_in, span
from memglass.logs import period as logged
from memglass.reports import doctor as report
from memglass.reports.comparing import Comparer
from memglass.views import doctor as view
from memglass.views import log, period


@asks_nodes
def ask_servers(nodes: Nodes, as_json: bool, seconds: int | None, fail: bool) -> None:
    answers = nodes.each(lambda client: report.fetch(client, seconds))
    if nodes.several:
        comparer = Comparer(nodes.pool, answers)
        merged = report.merge(list(answers.values()))
        groups = report.worst_first([*merged, *comparer.findings(seconds)])
        nodes.note_missing(comparer.missing)
    else:
        (groups,) = answers.values()
    show(groups, view.render, as_json)
    if fail and groups:
        sys.exit(1)


def ask_logs(names: Sequence[str], as_json: bool, since: float, until: float, fail: bool) -> None:
    with ending_cleanly(), reading(names) as (files, progress):
        told = logged.review(files, since, until, time.time(), progress.update)
        progress.close()
        if told:
            show(told, period.render, as_json)
        elif not all(file.failure for file in files):
            click.echo(log.nothing_found(files), err=True)
    if not told or (fail and told.findings):
        sys.exit(1)


@click.command("doctor")
@click.argument("more_logs", metavar="[--log FILE...]", nargs=-1)
@click.option(
    "--since",
    metavar="TIME",
    help="Count only the last TIME, such as 10m. With --log, also from a time such as 03:00.",
)
@click.option("--until", metavar="TIME", help="With --log, count only up to such a time.")
@click.option("--fail", is_flag=True, help="Exit with status 1 if there is any finding.")
@logs_option
@json_option
@connection_options
def command(
    logs: tuple[str, ...],
    more_logs: tuple[str, ...],
    since: str | None,
    until: str | None,
    fail: bool,
    as_json: bool,
    **connection: Any,  # noqa: ANN401
) -> None:
    """List the mistakes that clients have made, worst first, with fixes.

    For a pool, this also compares the nodes. With --log, it sums up a period of the audit logs.
    """
    if names := named_logs(logs, more_logs, "doctor takes no argument"):
        start, end = span(moment_in(since, "--since"), moment_in(until, "--until"))
        ask_logs(names, as_json, start, end, fail)
    elif until is not None:
        raise click.UsageError("--until needs --log, since a server counts only up to now")
    else:
        ask_servers(as_json=as_json, seconds=duration_in(since, "--since"), fail=fail, **connection)
