"""`memglass ping`: an exit status for health checks."""

import time

import click

from memglass.client import Target
from memglass.commands.options import connects, echo_json


@click.command()
@connects
def ping(target: Target, as_json: bool) -> None:
    """Exit with 0 if the server answers, and 1 if not."""
    with target.connect() as client:
        started = time.perf_counter()
        version = client.version()
        milliseconds = round((time.perf_counter() - started) * 1000, 3)
    if as_json:
        echo_json({"server": str(target.endpoint), "version": version, "ms": milliseconds})
    else:
        click.echo(f"{target.endpoint} answered in {milliseconds:.2f} ms")
