"""`memglass explain`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from memglass.commands.log_files import logs_option, named_logs, reading
from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import (
    connection_options,
    ending_cleanly,
    escaped_option,
    json_option,
    key_bytes,
    show,
)
from memglass.logs import story as logged
from memglass.logs.keys import MAX_KEY_BYTES
from memglass.reports import explain as report
from memglass.views import copies, json, story
from memglass.views import explain as view


@asks_nodes
def ask_servers(nodes: Nodes, as_json: bool, key: bytes, everything: bool, hint: str) -> None:
    stories = nodes.each(partial(report.fetch, key=key), partial(report.fetch_presence, key=key))
    if not nodes.several:
        (only,) = stories.values()
        show(only, partial(view.render, everything=everything), as_json)
    elif as_json:
        click.echo(json.render(copies.documents(stories)))
        if warning := copies.warning(stories):
            click.echo(f"memglass: warning: {warning}", err=True)
    else:
        click.echo(copies.render(stories, everything))
    if hint and all(story.state == "unknown" for story in stories.values()):
        click.echo(f"\n{hint}")


def ask_logs(names: Sequence[str], as_json: bool, key: bytes, everything: bool, hint: str) -> None:
    with ending_cleanly(), reading(names) as (files, progress):
        told = logged.tell(files, key, progress.update)
        progress.close()
        if any(file.start for file in files):
            show(told, partial(story.render, everything=everything), as_json)
            if hint and told.state == "unknown":
                click.echo(f"\n{hint}")
        elif not any(file.failure for file in files):
            raise click.ClickException("the logs hold no events")


@click.command("explain")
@click.argument("key")
@click.argument("more_logs", metavar="[--log FILE...]", nargs=-1)
@click.option("--all", "-a", "everything", is_flag=True, help="Show every remembered event.")
@logs_option
@escaped_option
@json_option
@connection_options
def command(
    key: str,
    logs: tuple[str, ...],
    more_logs: tuple[str, ...],
    escaped: bool,
    everything: bool,
    as_json: bool,
    **connection: Any,  # noqa: ANN401
) -> None:
    """Show a key's state and what happened to it."""
    wanted = key_bytes(key, escaped)
    if not 1 <= len(wanted) <= MAX_KEY_BYTES:
        raise click.UsageError(f"a key has 1 to {MAX_KEY_BYTES} bytes, not {len(wanted)}")
    hint = "" if as_json else hint_for(key, wanted, "log --key" if logs else "tail")
    if names := named_logs(logs, more_logs, "explain takes one key"):
        ask_logs(names, as_json, wanted, everything, hint)
    else:
        ask_servers(as_json=as_json, key=wanted, everything=everything, hint=hint, **connection)


def hint_for(typed: str, wanted: bytes, searcher: str) -> str:
    """Why a key may be unknown."""
    if wanted != key_bytes(typed, escaped=True):
        return "If you copied this key from memglass's output, add --escaped."
    if b"*" in wanted:
        return f"explain takes one whole key. `memglass {searcher}` takes a pattern."
    return ""
