"""`memglass demo`."""

import math
import threading
from collections.abc import Sequence
from contextlib import ExitStack

import click

from memglass.client import Endpoint, Target
from memglass.commands import dashboard
from memglass.commands.options import ending_cleanly
from memglass.pool import Pool

TITLE = "Demo shop: simulated traffic"
TIMEOUT_SECONDS = 5


@click.command("demo")
@click.option(
    "--nodes",
    type=click.IntRange(1, 8),
    metavar="N",
    default=1,
    help="Spread the keys over a pool of N servers (default 1).",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0),
    metavar="N",
    default=math.inf,
    help="Stop after this long, without waiting for Ctrl-C.",
)
def command(nodes: int, seconds: float) -> None:
    """Start a server with simulated traffic, to try the other commands on."""
    from memglass.demo.simulation import Simulation
    from memglass.views import demo as view

    with ending_cleanly(), ExitStack() as cleanup:
        click.echo(view.INTRODUCTION)
        simulation = Simulation(nodes, cleanup)
        simulation.warm_up()
        page = start_dashboard(simulation.endpoints) if dashboard.is_installed() else None
        click.echo(view.things_to_try(",".join(map(str, simulation.endpoints)), page))
        simulation.run(seconds)


def start_dashboard(endpoints: Sequence[Endpoint]) -> str:
    from memglass.dashboard import serving
    from memglass.dashboard.monitor import Monitor

    pool = Pool([Target(endpoint, TIMEOUT_SECONDS) for endpoint in endpoints])
    monitor = Monitor(pool, dashboard.DEFAULT_INTERVAL)
    url = serving.start(monitor, serving.Site(title=TITLE))
    threading.Thread(target=monitor.run, name="monitor", daemon=True).start()
    return url
