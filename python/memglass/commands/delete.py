"""`memglass delete`."""

import sys
from functools import partial

import click

from memglass.client import ClientError, printable
from memglass.commands.nodes import Nodes, asks_nodes
from memglass.commands.options import escaped_option, key_bytes, show
from memglass.config.families import MAX_PATTERN_LENGTH
from memglass.reports import crawl
from memglass.reports import delete as report
from memglass.views import delete as view
from memglass.views import units


@click.command("delete")
@click.option("--pattern", metavar="GLOB", required=True, help="The keys, such as 't42:*'.")
@click.option("--yes", "-y", is_flag=True, help="Delete without asking.")
@click.option("--dry-run", is_flag=True, help="Only count the keys, and show a few.")
@escaped_option
@asks_nodes
def command(
    nodes: Nodes, as_json: bool, pattern: str, yes: bool, dry_run: bool, escaped: bool
) -> None:
    """Delete the keys that match a pattern."""
    glob = key_bytes(pattern, escaped)
    if not 1 <= len(glob) <= MAX_PATTERN_LENGTH:
        raise click.UsageError(f"a pattern has 1 to {MAX_PATTERN_LENGTH} bytes, not {len(glob)}")
    render_count = partial(view.render_count, pattern=printable(glob))
    if dry_run:
        show(walk(nodes, glob, dry_run=True), render_count, as_json)
        return
    if not yes:
        found = walk(nodes, glob, dry_run=True)
        if not found.matched:
            show(found, render_count, as_json)
            return
        click.echo(render_count(found), err=as_json)
        nodes.name_the_missing()
        if not is_confirmed(found):
            click.echo("Nothing was deleted. In a script, add --yes.", err=True)
            sys.exit(1)
    done = walk(nodes, glob, dry_run=False)
    show(done, view.render, as_json)
    if done.refused:
        raise ClientError(view.refusal(done))


def walk(nodes: Nodes, pattern: bytes, dry_run: bool) -> report.Deletion:
    with view.progress("Counting" if dry_run else "Deleting") as update:
        run = partial(report.run, pattern=pattern, dry_run=dry_run, on_progress=update)
        return nodes.merged(run, report.merge, partial(crawl.run, pattern=pattern, dry_run=dry_run))


def is_confirmed(found: report.Deletion) -> bool:
    try:
        keys = units.counted(found.matched - found.refused, "key")
        return click.confirm(f"Delete {keys}?", err=True)
    except click.Abort:
        click.echo(err=True)
        return False
