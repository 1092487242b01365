"""Each writer's connections and requests."""

from collections.abc import Sequence

from msgspec import Struct

from memglass.client import Client
from memglass.reports.merging import added, grouped


class WriterUsage(Struct, frozen=True):
    """Every figure is a count, so the rows of several servers can be added up."""

    writer: str | None  # None for connections that have not logged in.
    open: int
    idle: int
    opened: int
    requests: int


def fetch(client: Client) -> list[WriterUsage]:
    """The writer with the most open connections first."""
    return client.records(b"clients", b"CLIENT", WriterUsage)


def merge(nodes: Sequence[list[WriterUsage]]) -> list[WriterUsage]:
    writers = map(added, grouped(nodes, lambda usage: usage.writer))
    return sorted(writers, key=lambda usage: (-usage.open, -usage.opened))
