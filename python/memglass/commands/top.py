"""`memglass top`."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from memglass.client import Client, Target
from memglass.commands.options import connects
from memglass.reports import top as report
from memglass.views import json


@click.command("top")
@connects
@click.option("--once", is_flag=True, help="Measure for one interval, print, and exit.")
@click.option(
    "--interval",
    "-n",
    type=click.FloatRange(0.1, 3600),
    metavar="SECONDS",
    default=1,
    help="Time between updates (default 1).",
)
def command(target: Target, as_json: bool, once: bool, interval: float) -> None:
    """Watch rates, the busiest keys and writers, and findings.

    Press q to quit. With --json, or away from a terminal, --once is implied.
    """
    from memglass.views import top as view

    with target.connect() as client:
        if as_json:
            click.echo(json.render(view.document(measure(client, interval))))
        elif once or not (sys.stdin.isatty() and sys.stdout.isatty()):
            click.echo(view.render(measure(client, interval)))
        else:
            with suppress(KeyboardInterrupt), unbuffered_keys(), view.full_screen() as draw:
                before = after = report.fetch(client)
                while True:
                    draw(report.between(before, after))
                    wait_for_key(interval)
                    before, after = after, report.fetch(client)


def measure(client: Client, seconds: float) -> report.Activity:
    before = report.fetch(client)
    time.sleep(seconds)
    return report.between(before, report.fetch(client))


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
