"""`memglass dashboard`."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

import click

from memglass.commands.options import FILE, opens_pool
from memglass.passwords import read_lines
from memglass.pool import Pool

DEFAULT_PORT = 11280
DEFAULT_INTERVAL = 2.0
TOKEN_VARIABLE = "MEMGLASS_DASHBOARD_TOKEN"
MIN_TOKEN_LENGTH = 16
# A name, an IPv4 address or an IPv6 address, with no scheme and no port.
HOST = r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\da-fA-F]*(:[\da-fA-F.]*){2,}"
NEEDS_EXTRA = "the dashboard needs its extra: pip install 'memglass[dashboard]'"


@click.command("dashboard")
@click.option(
    "--port",
    "-p",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=DEFAULT_PORT,
    help=f"The page's port, or 0 for any that is free (default {DEFAULT_PORT}).",
)
@click.option(
    "--listen",
    "-l",
    metavar="ADDRESS",
    default="127.0.0.1",
    help="The page's address (default 127.0.0.1). Any but loopback needs a token.",
)
@click.option(
    "--host",
    "names",
    metavar="NAME",
    multiple=True,
    help="Another host name to answer to, such as a proxy's. It needs a token too.",
)
@click.option(
    "--token-file",
    type=FILE,
    help=f"A file whose first line is the token. Without it or {TOKEN_VARIABLE}, a token that "
    "is needed is made up and printed.",
)
@click.option("--title", metavar="TEXT", help="A label for the page, such as production.")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 3600),
    metavar="SECONDS",
    default=DEFAULT_INTERVAL,
    help=f"How often to ask the nodes (default {DEFAULT_INTERVAL:g}).",
)
@opens_pool
def command(
    pool: Pool,
    port: int,
    listen: str,
    names: tuple[str, ...],
    token_file: Path | None,
    title: str | None,
    interval: float,
) -> None:
    """Serve a read-only web page about the cache."""
    if not is_installed():
        raise click.ClickException(NEEDS_EXTRA)
    from memglass.dashboard import serving
    from memglass.dashboard.monitor import Monitor

    for option, name in [("--listen", listen), *(("--host", name) for name in names)]:
        if not re.fullmatch(HOST, name, re.ASCII):
            raise click.UsageError(f"{option} takes a name or an address alone, not {name!r}")
    monitor = Monitor(pool, interval)
    url = serving.start(monitor, serving.Site(listen, port, names, read_token(token_file), title))
    click.echo(f"memglass: the dashboard is at {url}", err=True)
    monitor.run()


def is_installed() -> bool:
    return all(map(find_spec, ["flask", "waitress"]))


def read_token(file: Path | None) -> str | None:
    if file:
        token = os.fsdecode(next(iter(read_lines(file)), b"")).strip()
    elif not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        return None
    if len(token) < MIN_TOKEN_LENGTH or not re.fullmatch("[!-~]+", token):
        raise click.UsageError(
            f"the token in {file or TOKEN_VARIABLE} must have at least {MIN_TOKEN_LENGTH} "
            "characters, all ASCII and no spaces"
        )
    return token
