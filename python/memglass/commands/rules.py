"""`memglass rules`."""

from functools import partial

import click

from memglass.client import printable
from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import escaped_option, key_bytes, show
from memglass.logs.keys import MAX_KEY_BYTES
from memglass.reports import rules as report
from memglass.views import rules as view


@click.command("rules")
@click.argument("key", required=False)
@escaped_option
@asks_nodes
def command(nodes: Nodes, as_json: bool, key: str | None, escaped: bool) -> None:
    """List the rules and what they have done, or say which applies to KEY."""
    wanted = None if key is None else key_bytes(key, escaped)
    if wanted is not None and not 1 <= len(wanted) <= MAX_KEY_BYTES:
        raise click.UsageError(f"a key has 1 to {MAX_KEY_BYTES} bytes, not {len(wanted)}")
    answers = list(nodes.each(partial(report.fetch, key=wanted)).values())
    render = view.render if wanted is None else partial(view.render_for_key, key=printable(wanted))
    show(report.merge(answers), partial(render, nodes=len(answers)), as_json)
