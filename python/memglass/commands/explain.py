"""`memglass explain`."""

from functools import partial

import click

from memglass.client import Target
from memglass.commands.options import connects, escaped_option, key_bytes, show
from memglass.reports import explain as report
from memglass.views import explain as view

MAX_KEY_BYTES = 250


@click.command("explain")
@connects
@click.argument("key")
@click.option("--all", "-a", "everything", is_flag=True, help="Show every remembered event.")
@escaped_option
def command(target: Target, as_json: bool, key: str, everything: bool, escaped: bool) -> None:
    """Show a key's state and what happened to it."""
    wanted = key_bytes(key, escaped)
    if not 1 <= len(wanted) <= MAX_KEY_BYTES:
        raise click.UsageError(f"a key has 1 to {MAX_KEY_BYTES} bytes, not {len(wanted)}")
    story = target.fetch(partial(report.fetch, key=wanted))
    show(story, partial(view.render, everything=everything), as_json)
    if story.state == "unknown" and not as_json:
        if wanted != key_bytes(key, escaped=True):
            click.echo("\nIf you copied this key from memglass's output, add --escaped.")
        elif b"*" in wanted:
            click.echo("\nexplain takes one whole key. `memglass tail` takes a pattern.")
