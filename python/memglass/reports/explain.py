"""A key's state and its history."""

import heapq
import time
from base64 import b64encode
from collections.abc import Mapping

from msgspec import Struct, field, structs

from memglass import _core
from memglass.client import Client, meta_key
from memglass.events import StoreEvent

SIMILAR_KEYS = 3  # As many as one server suggests.


class Item(Struct, frozen=True):
    writer: str | None
    written_at: float
    flags: int
    ttl: int
    size: int
    cas: int
    flash_bytes: int | None = None  # What its value takes on flash, if it is there.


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
    hidden_by: str | None = None
    older_events: int = 0
    older_repeats: int = 0
    repeats_since: float | None = None
    history: list[StoreEvent] = field(default_factory=list)  # Oldest first.


class NodeEvent(StoreEvent, frozen=True, kw_only=True):
    """An event in a history that spans several nodes."""

    server: str


def node_of(event: StoreEvent) -> str | None:
    return event.server if isinstance(event, NodeEvent) else None


def fetch(client: Client, key: bytes) -> Explanation:
    lines = client.listing(b"explain %b b" % b64encode(key))
    state = client.decode(next(lines, b"END"), b"KEY", Explanation)
    history = [client.decode(line, b"EVENT", StoreEvent) for line in lines]
    return structs.replace(state, history=history)


def fetch_presence(client: Client, key: bytes) -> Explanation:
    """All that memcached can say. Unlike a read, `me` changes nothing."""
    # memcached 1.6.45 heeds the flag for base64 only if another word follows it.
    if (reply := client.ask(b"me %b q" % meta_key(key))) != b"EN":
        client.body(reply, b"ME")
    now = time.time()
    state = "unknown" if reply == b"EN" else "present"
    return Explanation(_core.as_text(key), state, now, None, None, now, None)


def holders(stories: Mapping[str, Explanation]) -> list[str]:
    """The nodes that have the key, with the latest written first."""

    def written_at(server: str) -> float:
        return item.written_at if (item := stories[server].item) else 0

    present = (server for server, story in stories.items() if story.state == "present")
    return sorted(present, key=written_at, reverse=True)


def last_seen(stories: Mapping[str, Explanation]) -> list[str]:
    """The nodes that had the key, with the one that lost it last first."""
    gone = (
        server for server, story in stories.items() if story.state not in ("present", "unknown")
    )
    return sorted(gone, key=lambda server: stories[server].left_at or 0, reverse=True)


def merge(stories: Mapping[str, Explanation]) -> Explanation:
    """The state on the node that has or last had the key, with the events of all nodes.

    Unless they are all from that node, the events are `NodeEvent`s.
    """
    places = holders(stories) or last_seen(stories)
    told = {server: story.history for server, story in stories.items() if story.history}
    if set(told) - set(places[:1]):
        for server, events in told.items():
            told[server] = [NodeEvent(server=server, **structs.asdict(it)) for it in events]
    # memcached remembers nothing, which need not cut short what the others remember.
    keepers = [it for it in stories.values() if it.remembered_since < it.time] or [
        *stories.values()
    ]
    first = stories[places[0]] if places else keepers[0]
    since = [it.history_since for it in (keepers if told else [first]) if it.history_since]
    similar = dict.fromkeys(key for story in stories.values() for key in story.similar_keys)
    return structs.replace(
        first,
        time=max(story.time for story in stories.values()),
        remembered_since=max(story.remembered_since for story in keepers),
        history_since=max(since, default=None),
        size_limit=first.size_limit or next(filter(None, (it.size_limit for it in keepers)), None),
        hidden_by=next(filter(None, (it.hidden_by for it in stories.values())), None),
        older_events=sum(story.older_events for story in stories.values()),
        # Other nodes' events may have come between them.
        older_repeats=first.older_repeats if len(told) == 1 else 0,
        similar_keys=[] if places else list(similar)[:SIMILAR_KEYS],
        # Not sorted, since a node's own order is the true one.
        history=list(heapq.merge(*told.values(), key=lambda event: event.time)),
    )
