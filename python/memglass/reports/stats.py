"""A server's counters. memcached answers this too."""

import re
from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from memglass.client import Client, printable

# Not `reset` or `detail`, which change the server.
GROUPS = ["settings", "items", "slabs", "sizes", "conns", "audit", "families", "extstore"]


class Stats(Struct, frozen=True):
    server: str
    fields: dict[str, str]

    def counters(self) -> Counter[str]:
        """The whole numbers among the fields. One that this server lacks counts as 0."""
        return Counter({name: int(value) for name, value in self.fields.items() if value.isdigit()})

    def values(self) -> dict[str, int | float | str]:
        """The fields, with numbers as numbers."""
        return {name: typed(value) for name, value in self.fields.items()}


def fetch(client: Client, group: str = "") -> Stats:
    lines = client.listing(f"stats {group}".strip().encode())
    fields = (printable(client.body(line, b"STAT")).partition(" ") for line in lines)
    return Stats(client.server, {name: value for name, _, value in fields})


def fetch_instance(client: Client) -> str | None:
    """What tells a server from all others. memcached has no such thing."""
    return fetch(client).fields.get("memglass_instance")


def flash_latencies(fields: Mapping[str, str] | Mapping[str, int]) -> list[tuple[int, int]]:
    """Some microseconds, and how many reads from flash took no longer. The shortest first."""
    bounds = (re.fullmatch(r"flash_reads_within_(\d+)us", name) for name in fields)
    return sorted((int(bound[1]), int(fields[bound[0]])) for bound in bounds if bound)


def typed(value: str) -> int | float | str:
    if re.fullmatch(r"-?\d+", value):
        return int(value)
    return float(value) if re.fullmatch(r"-?\d+\.\d+", value) else value
