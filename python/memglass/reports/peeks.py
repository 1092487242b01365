"""What a node was asked for lately, and what it has of some keys. Neither counts as a read.

A node gives ages, which become times on this machine's clock, so the nodes' clocks do not matter.
"""

import time
from base64 import b64encode
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes

from msgspec import Struct, structs

from memglass.client import Client

# Few enough that their replies fit the socket's buffer.
PIPELINED = 100


class Request(Struct, frozen=True):
    """docs/events.md defines the fields, under `REQUEST`."""

    key: str
    pattern: str
    access: str
    writer: str | None
    age: float
    expected: tuple[str, ...]
    server: str = ""
    time: float = 0


class PeekedItem(Struct, frozen=True):
    writer: str | None
    size: int
    checksum: int
    cas: int
    read_age: float | None


class Peek(Struct, frozen=True):
    """docs/events.md defines the fields, under `PEEK`."""

    state: str
    age: float
    item: PeekedItem | None
    server: str = ""
    time: float = 0  # When the item was written, or since when there has been none.

    @property
    def value(self) -> tuple[int, int] | None:
        """Equal for equal values."""
        return (self.item.size, self.item.checksum) if self.item else None


def fetch_requests(client: Client) -> list[Request]:
    requests = client.records(b"sample", b"REQUEST", Request)
    now = time.time()
    return [structs.replace(it, server=client.server, time=now - it.age) for it in requests]


def fetch(client: Client, keys: Sequence[str]) -> list[Peek]:
    peeks = []
    for start in range(0, len(keys), PIPELINED):
        batch = keys[start : start + PIPELINED]
        replies = client.pipeline([b"peek %b b" % b64encode(unquote_to_bytes(it)) for it in batch])
        now = time.time()
        found = (client.decode(reply, b"PEEK", Peek) for reply in replies)
        peeks += [structs.replace(it, server=client.server, time=now - it.age) for it in found]
    return peeks
