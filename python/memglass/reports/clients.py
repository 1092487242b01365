"""Each writer's connections and requests."""

import re
from collections.abc import Sequence

from msgspec import Struct

from memglass.client import Client
from memglass.reports import stats
from memglass.reports.merging import added, grouped

IDLE_SECONDS = 60  # As the server has it.


class WriterUsage(Struct, frozen=True):
    """Every figure is a count, so the rows of several servers can be added up."""

    writer: str | None  # None for connections that have not logged in.
    open: int
    idle: int
    opened: int
    requests: int
    without_login: int = 0
    closed: dict[str, int] = {}


def fetch(client: Client) -> list[WriterUsage]:
    """The writer with the most open connections first."""
    return client.records(b"clients", b"CLIENT", WriterUsage)


def fetch_open(client: Client) -> list[WriterUsage]:
    """From memcached, which knows the connections that are open, and keeps no count by client."""
    fields = stats.fetch(client, "conns").values()
    connections = []
    for name in fields:
        number, _, field = name.partition(":")
        if field == "listen_addr":  # A listener has none.
            address = re.fullmatch(r"tcp6?:\[?(.*?)]?:\d+", str(fields.get(f"{number}:addr")))
            silent = fields.get(f"{number}:secs_since_last_cmd")
            is_idle = isinstance(silent, int) and silent >= IDLE_SECONDS
            connections.append(
                WriterUsage(address[1] if address else "unix", 1, int(is_idle), 0, 0)
            )
    return merge([connections])


def merge(nodes: Sequence[list[WriterUsage]]) -> list[WriterUsage]:
    writers = map(added, grouped(nodes, lambda usage: usage.writer))
    return sorted(writers, key=lambda usage: (-usage.open, -usage.opened))
