"""What the commands that read logs share: their option, progress, and naming what was amiss."""

import resource
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from memglass.logs.files import LogFile, open_logs
from memglass.views import units
from memglass.views.log import inert

if TYPE_CHECKING:
    from memglass.views.progress import ReadingProgress

LOG_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)

logs_option = click.option(
    "--log",
    "logs",
    metavar="FILE...",
    type=LOG_FILE,
    multiple=True,
    help="Read audit logs, and ask no server.",
)


def named_logs(logs: Sequence[str], arguments: Sequence[str], otherwise: str) -> list[str]:
    """An option takes one value, so the files after the first come as arguments."""
    context = click.get_current_context()
    if arguments and not logs:
        raise click.UsageError(f"{otherwise}; is --log missing before {arguments[0]!r}?")
    if logs and context.get_parameter_source("server") is ParameterSource.COMMANDLINE:
        raise click.UsageError("give --log or --server, not both")
    return [*logs, *(str(LOG_FILE.convert(name, None, context)) for name in arguments)]


@contextmanager
def reading(names: Sequence[str]) -> Iterator[tuple[list[LogFile], "ReadingProgress"]]:
    from memglass.views.progress import ReadingProgress

    # All are open from the start, so that a rotation meanwhile changes nothing.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with open_logs(names) as files, closing(ReadingProgress(files)) as progress:
        yield files, progress
    for file in files:
        if file.failure:
            click.echo(inert(f"memglass: error: cannot read {file.name}: {file.failure}"), err=True)
        elif file.damaged_lines:
            lines = units.counted(file.damaged_lines, "damaged line")
            click.echo(inert(f"memglass: note: passed over {lines} in {file.name}"), err=True)
    if any(file.failure for file in files):
        sys.exit(1)
