"""What memcached's `watch` can give in place of `tail`. It names no writer, and no finding."""

import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from memglass import _core
from memglass.client import Client, UnknownCommand, printable
from memglass.events import StoreEvent
from memglass.reports.tail import Gap

LINE = re.compile(r"ts=(\d{1,10})\.(\d{1,6}) gid=(\d+) type=(\w+) key=(\S+) (.*)")


def follow(client: Client, pattern: bytes, reads: bool = False) -> Iterator[StoreEvent | Gap]:
    """As `tail.follow`. memcached sends every key, so the pattern is applied here."""
    request = b"watch mutations evictions" + b" fetchers" * reads
    try:
        lines = client.stream(request + b" deletions")
    except UnknownCommand:  # Older releases, such as Debian 12's, cannot report deletes.
        lines = client.stream(request)
    wanted = _core.Pattern(pattern)
    entries = filter(None, map(entry, map(printable, lines)))
    return (it for it in entries if isinstance(it, Gap) or wanted.matches(it.key_bytes or b""))


def entry(line: str) -> StoreEvent | Gap | None:
    if skipped := re.fullmatch(r"skipped=(\d+)", line):
        return Gap(int(skipped[1]))
    if not (parts := LINE.fullmatch(line)):
        return None
    seconds, microseconds, number, kind, key, rest = parts.groups()
    words = dict(re.findall(r"(\w+)=(\w+)", rest))
    numbers = {name: int(word) for name, word in words.items() if word.isdigit()}
    size, ttl = numbers.get("size"), None
    match kind, words.get("status", ""):
        case "item_store", outcome:
            op, ttl = words.get("cmd", "set"), numbers.get("ttl")
        case "item_get", "found":
            op, outcome = "get", "hit"
        case "item_get", _:
            op, outcome, size = "get", "miss", None
        case "deleted", _:
            op, outcome = "delete", "deleted"
        case "eviction", _:
            op, outcome = "evict", "evicted"
        case _:
            return None
    return StoreEvent(
        seq=int(number),
        time=int(seconds) + int(microseconds) / 1e6,  # memcached writes no leading zeros.
        op=op,
        key=_core.as_text(unquote_to_bytes(key)),
        outcome=outcome,
        size=size,
        # A TTL that has passed comes as an unsigned number.
        ttl=-1 if ttl and ttl >= 1 << 31 else ttl,
    )
