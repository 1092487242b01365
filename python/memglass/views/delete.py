"""How `delete` reads: what it found, how far it has got, and what it did."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from memglass.reports.delete import Deletion
from memglass.views import units


def render_count(found: Deletion, pattern: str) -> str:
    if not found.matched:
        return f"No key matches {pattern}.{left_out(found)}"
    verb = "matches" if found.matched == 1 else "match"
    such_as = ", such as" if found.matched > len(found.examples) else ""
    lines = [f"{units.counted(found.matched, 'key')} {verb} {pattern}{such_as}:"]
    lines += (f"  {key}" for key in found.examples)
    if found.refused:
        lines.append(f"A rule's writers setting keeps you from deleting {found.refused:,} of them.")
    return "\n".join(lines) + left_out(found)


def render(done: Deletion) -> str:
    return f"Deleted {units.counted(done.deleted, 'key')}.{left_out(done)}"


def left_out(deletion: Deletion) -> str:
    rules = deletion.hidden_by
    return "".join(f"\nKeys that the rule {it} hides from you are left out." for it in rules)


def refusal(done: Deletion) -> str:
    return (
        f"a rule's writers setting kept you from deleting {units.counted(done.refused, 'key')}; "
        "see `memglass rules`"
    )


@contextmanager
def progress(verb: str) -> Iterator[Callable[[str, Deletion], None]]:
    """A bar for each node, on standard error if that is a terminal. Any thread may update it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

    columns = (
        TextColumn(f"{verb} on {{task.description}}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[matched]:,} keys"),
    )
    tasks: dict[str, TaskID] = {}
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bars:

        def update(server: str, so_far: Deletion) -> None:
            if server not in tasks:
                tasks[server] = bars.add_task(server, total=so_far.items, matched=0)
            bars.update(tasks[server], completed=so_far.scanned, matched=so_far.matched)

        yield update
