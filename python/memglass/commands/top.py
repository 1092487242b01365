"""`memglass top`."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import click

from memglass.client import Client
from memglass.commands.nodes import Nodes, asks_nodes
from memglass.reports import top as report
from memglass.views import json


@click.command("top")
@asks_nodes
@click.option("--once", is_flag=True, help="Measure for one interval, print, and exit.")
@click.option(
    "--interval",
    "-n",
    type=click.FloatRange(0.1, 3600),
    metavar="SECONDS",
    default=1,
    help="Time between updates (default 1).",
)
def command(nodes: Nodes, as_json: bool, once: bool, interval: float) -> None:
    """Watch rates, the busiest keys and writers, and findings.

    Press q to quit. With --json, or away from a terminal, --once is implied.
    """
    from memglass.views import top as view

    if as_json or once or not (sys.stdin.isatty() and sys.stdout.isatty()):
        activity = nodes.merged(
            partial(measure, report.fetch, interval),
            report.merge,
            partial(measure, report.fetch_rates, interval),
        )
        click.echo(json.render(view.document(activity)) if as_json else view.render(activity))
        return
    before = after = nodes.each(report.fetch, report.fetch_rates)
    with suppress(KeyboardInterrupt), unbuffered_keys(), view.full_screen() as draw:
        while True:
            each = [report.between(before.get(node, now), now) for node, now in after.items()]
            down = [str(it.endpoint) for it in nodes.pool.targets if str(it.endpoint) not in after]
            draw(report.merge(each) if nodes.several else each[0], down)
            wait_for_key(interval)
            before, after = after, nodes.each(report.fetch, report.fetch_rates)


def measure(
    fetch: Callable[[Client], report.Sample], seconds: float, client: Client
) -> report.Activity:
    before = fetch(client)
    time.sleep(seconds)
    return report.between(before, fetch(client))


@contextmanager
def unbuffered_keys() -> Iterator[None]:
    saved = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, saved)


def wait_for_key(seconds: float) -> None:
    """Return after `seconds`, or sooner on a key. `q` is as good as Ctrl-C."""
    pressed, _, _ = select.select([sys.stdin], [], [], seconds)
    if pressed and os.read(sys.stdin.fileno(), 1) in (b"q", b"Q", b""):
        raise KeyboardInterrupt
