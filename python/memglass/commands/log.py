"""`memglass log`."""

from collections.abc import Callable

import click

from memglass import _core
from memglass.commands.log_files import LOG_FILE, reading
from memglass.commands.options import ending_cleanly, escaped_option, key_bytes
from memglass.commands.times import moment_in, span
from memglass.errors import unknown
from memglass.logs.keys import KeySearch
from memglass.logs.order import InTimeOrder
from memglass.logs.query import Query
from memglass.views import log as view
from memglass.views import units

Function = Callable[..., None]


def names_option(kind: str, known: list[str], summary: str) -> Callable[[Function], Function]:
    def check(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> set[str]:
        names = {name.strip() for listed in given for name in listed.split(",")}
        for name in sorted(names.difference(known)):
            raise click.BadParameter(unknown(kind, name, known))
        return names

    return click.option(f"--{kind}", multiple=True, metavar="NAME", callback=check, help=summary)


@click.command("log")
@click.argument("names", metavar="FILE...", type=LOG_FILE, nargs=-1, required=True)
@click.option("--key", "-k", multiple=True, metavar="PATTERN", help="Only keys that match.")
@click.option("--writer", multiple=True, metavar="NAME", help="Only what this writer did.")
@names_option("op", _core.OPS, "Only this operation, such as delete.")
@names_option("finding", _core.FINDINGS, "Only events with this finding.")
@click.option("--since", metavar="TIME", help="From 1h ago, or a date and time.")
@click.option("--until", metavar="TIME", help="Up to such a time.")
@click.option("--with-file", "-H", is_flag=True, help="Show which file each event is from.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@escaped_option
def command(
    names: tuple[str, ...],
    key: tuple[str, ...],
    writer: tuple[str, ...],
    op: set[str],
    finding: set[str],
    since: str | None,
    until: str | None,
    with_file: bool,
    as_json: bool,
    escaped: bool,
) -> None:
    """Search audit logs, and print their events in time order.

    The files may be rotated, compressed, and of several nodes; - is standard input. In a PATTERN,
    * matches any run of bytes, and ? any one byte. Repeat a filter to allow several values.
    """
    start, end = span(moment_in(since, "--since"), moment_in(until, "--until"))
    query = Query(
        keys=[KeySearch(key_bytes(pattern, escaped)) for pattern in key],
        writers={_core.as_text(key_bytes(name, escaped)) for name in writer},
        ops=op,
        findings=finding,
        since=start,
        until=end,
    )
    with ending_cleanly(), reading(names) as (files, progress):
        render = view.as_json if as_json else view.Transcript(files, with_file).render
        lines, found = InTimeOrder(files, query), False
        for batch in lines:
            progress.update()
            if batch:
                found = True
                progress.make_way()
                click.echo("\n".join(render(file, line) for file, line in batch))
        progress.close()
        if lines.late_lines:
            late = units.counted(lines.late_lines, "line")
            click.echo(f"memglass: note: {late} came too late to be put in time order", err=True)
        if not found and not all(file.failure for file in files):
            click.echo(view.nothing_found(files), err=True)
