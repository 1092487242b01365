"""What a line of the audit log can say."""

import msgspec
from msgspec import Struct

from memglass.events import StoreEvent

# The year 9999, after which no date can be shown.
LATEST_TIME = 253_402_000_000


class LogGap(Struct, frozen=True, gc=False, tag_field="op", tag="gap"):
    """Events that the server could not log."""

    time: float
    missed: int


Entry = StoreEvent | LogGap

_event = msgspec.json.Decoder(StoreEvent).decode
_gap = msgspec.json.Decoder(LogGap).decode


def parse(line: bytes) -> Entry | None:
    """None for a line that is damaged, or was never one of memglass's."""
    for decode in (_event, _gap):
        try:
            entry: Entry = decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
        return entry if 0 <= entry.time < LATEST_TIME else None
    return None
