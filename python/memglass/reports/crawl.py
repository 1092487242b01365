"""Deleting a pattern's keys from memcached, which can only list all its keys."""

import time
from collections.abc import Iterator
from itertools import chain
from urllib.parse import unquote_to_bytes

from memglass import _core
from memglass.client import Client, ClientError, UnknownCommand, meta_key
from memglass.reports.delete import EXAMPLES, Deletion

# Few enough that their replies fit the socket's buffer.
PIPELINED = 500
# memcached runs one crawl at a time, and starts some by itself.
BUSY_TRIES, BUSY_SECONDS = 50, 0.1


def run(client: Client, pattern: bytes, dry_run: bool) -> Deletion:
    """As `delete.run`."""
    wanted, scanned, keys = _core.Pattern(pattern), 0, []
    for key in every_key(client):
        scanned += 1
        if wanted.matches(key):
            keys.append(key)
    if dry_run:
        return Deletion(scanned, scanned, len(keys), 0, 0, [*map(_core.as_text, keys[:EXAMPLES])])
    deleted = 0
    for start in range(0, len(keys), PIPELINED):
        requests = [b"md " + meta_key(key) for key in keys[start : start + PIPELINED]]
        for reply in client.pipeline(requests):
            if reply != b"NF":
                client.body(reply, b"HD")
                deleted += 1
    return Deletion(scanned, scanned, len(keys), deleted, 0, [])


def every_key(client: Client) -> Iterator[bytes]:
    for _ in range(BUSY_TRIES):
        # A walk of the hash table, since one of the LRU lists misses the keys that move meanwhile.
        lines = client.listing(b"lru_crawler metadump hash")
        try:
            first = next(lines, b"OK")
        except UnknownCommand as error:  # To leave the node out would leave its keys.
            raise ClientError(f"{client.server}: it cannot list its keys") from error
        if not first.startswith(b"BUSY"):
            break
        time.sleep(BUSY_SECONDS)
    # Only recent releases start with `OK`.
    for line in lines if first == b"OK" else chain([first], lines):
        if not line.startswith(b"key="):
            raise client.unexpected(line)
        yield unquote_to_bytes(line.split()[0].removeprefix(b"key="))
