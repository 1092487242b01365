"""A key's state and its history."""

from base64 import b64encode

from msgspec import Struct, field, structs

from memglass.client import Client
from memglass.events import StoreEvent


class Item(Struct, frozen=True):
    writer: str | None
    written_at: float
    flags: int
    ttl: int
    size: int
    cas: int


class SizeLimit(Struct, frozen=True):
    """The limit on an item (-I), and what it leaves for a value under this key."""

    item_bytes: int
    value_bytes: int


class Explanation(Struct, frozen=True):
    """docs/events.md defines the fields, under `KEY`. Times are Unix seconds."""

    key: str
    state: str
    time: float
    item: Item | None
    left_at: float | None
    remembered_since: float
    history_since: float | None
    flush: StoreEvent | None = None
    size_limit: SizeLimit | None = None
    similar_keys: list[str] = field(default_factory=list)
    history: list[StoreEvent] = field(default_factory=list)  # Oldest first.


def fetch(client: Client, key: bytes) -> Explanation:
    lines = client.listing(b"explain %b b" % b64encode(key))
    state = client.decode(next(lines, b"END"), b"KEY", Explanation)
    history = [client.decode(line, b"EVENT", StoreEvent) for line in lines]
    return structs.replace(state, history=history)
