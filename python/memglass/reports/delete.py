"""Deleting, or only counting, the keys of a pattern."""

from base64 import b64encode
from collections.abc import Callable, Sequence

from msgspec import Struct

from memglass.client import Client
from memglass.reports.merging import added

EXAMPLES = 5


class Deletion(Struct, frozen=True):
    """docs/rules.md defines the fields."""

    items: int
    scanned: int
    matched: int
    deleted: int
    refused: int
    examples: list[str]
    hidden_by: tuple[str, ...] = ()


def run(
    client: Client, pattern: bytes, dry_run: bool, on_progress: Callable[[str, Deletion], None]
) -> Deletion:
    """`on_progress` gets the server's name and the counts so far, a few times a second."""
    request = b"delete_matching %b b" % b64encode(pattern)
    lines = client.listing(request + b" dry_run" if dry_run else request)
    while (line := next(lines, b"END")).startswith(b"PROGRESS "):
        on_progress(client.server, client.decode(line, b"PROGRESS", Deletion))
    done = client.decode(line, b"DONE", Deletion)
    next(lines, None)
    return done


def merge(nodes: Sequence[Deletion]) -> Deletion:
    examples = dict.fromkeys(key for node in nodes for key in node.examples)
    hidden_by = dict.fromkeys(rule for node in nodes for rule in node.hidden_by)
    return added(nodes, examples=list(examples)[:EXAMPLES], hidden_by=tuple(hidden_by))
