"""Events as they happen."""

from base64 import b64encode
from collections.abc import Iterator

from msgspec import Struct

from memglass.client import Client
from memglass.events import StoreEvent


class Gap(Struct, frozen=True):
    """Events that the server left out, because the reader fell behind."""

    skipped: int


def follow(client: Client, pattern: bytes, reads: bool = False) -> Iterator[StoreEvent | Gap]:
    """Subscribe before returning. The iterator ends only with an error."""

    def entry(line: bytes) -> StoreEvent | Gap:
        count = line.removeprefix(b"SKIPPED ")
        return Gap(int(count)) if count.isdigit() else client.decode(line, b"EVENT", StoreEvent)

    request = b"tail %b b" % b64encode(pattern)
    return map(entry, client.stream(request + b" r" if reads else request))
