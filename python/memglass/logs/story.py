"""A key's state and history, worked out from logs alone."""

import heapq
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil

from msgspec import structs

from memglass import _core
from memglass.events import StoreEvent
from memglass.logs.files import LogFile
from memglass.logs.keys import KeySearch
from memglass.logs.lines import Entry, LogGap
from memglass.logs.query import Query
from memglass.reports.explain import Explanation, Item

KEPT_EVENTS = 10_000
# What logrotate adds to a name: a number or a date, and the packer's suffix.
ROTATION = re.compile(r"([.-][0-9]+)*(\.gz|\.bz2|\.xz)?$")
# By how much a file may seem to overlap the one that it was rotated out of.
ROTATION_SECONDS = 1


class LoggedStory(Explanation, frozen=True):
    """As of `time`, which is where the logs end."""

    missed: int = 0  # The events, of any key, that the logs lack.
    last_gap: float | None = None


@dataclass
class KeyState:
    """What the events so far say. An item's `ttl` counts from `since`."""

    name: str = "unknown"
    since: float = 0
    item: Item | None = None
    flush: StoreEvent | None = None

    @property
    def deadline(self) -> float | None:
        return self.since + max(self.item.ttl, 0) if self.item and self.item.ttl else None

    def at(self, time: float) -> "KeyState":
        """The expiry may not have been logged yet."""
        deadline = self.deadline
        return KeyState("expired", deadline) if deadline and deadline <= time else self

    def after(self, event: StoreEvent) -> "KeyState":
        found, time = event.previous, event.time
        if event.op == "flush_all":
            takes_it = event.outcome == "flushed" and self.at(time).item
            return KeyState("flushed", time, flush=event) if takes_it else self
        if event.outcome in ("deleted", "evicted", "expired"):
            return KeyState(event.outcome, time)
        if event.outcome == "stored":
            facts = (event.flags, event.ttl, event.size, event.cas)
            return KeyState("present", time, Item(event.writer, time, *(it or 0 for it in facts)))
        if found and event.op == "set" and event.outcome in ("too_large", "no_memory"):
            return KeyState("deleted", time)  # As in memcached, so that no stale value stays.
        if found:
            ttl = event.ttl or 0 if event.outcome == "touched" else found.ttl
            item = Item(found.writer, time - found.age, found.flags, ttl, found.size, found.cas)
            return KeyState("present", time, item)
        if event.reason and (self.item or event.reason not in (self.name, "unknown")):
            # It left in a way that the logs do not show, as at a restart.
            return self.at(time) if self.at(time).name == event.reason else KeyState(event.reason)
        return self


def tell(files: Sequence[LogFile], key: bytes, on_block: Callable[[], None]) -> LoggedStory:
    query = Query(keys=[KeySearch.exactly(key)])

    def entries(file: LogFile) -> Iterator[tuple[Entry, LogFile]]:
        while (block := file.next_block()) is not None:
            on_block()
            yield from ((entry, file) for entry, _ in query.search(file, block))

    history: deque[StoreEvent] = deque(maxlen=KEPT_EVENTS)
    state, home = KeyState(), None
    missed, last_gap = 0, None
    # Within a file, the order of one key's lines is the true one, even where their times differ.
    for entry, file in heapq.merge(*map(entries, files), key=lambda found: found[0].time):
        if isinstance(entry, LogGap):
            missed, last_gap = missed + entry.missed, entry.time
            continue
        at_home = home is not None and continues(home, file, files)
        later = state.after(entry)
        if entry.op == "flush_all":
            if not (at_home and state.at(entry.time).item):
                continue
        elif home and not at_home and state.at(entry.time).item and not later.item:
            later, file = state, home  # What another node lacks or loses leaves this copy alone.
        state, home = later, file
        history.append(entry)

    start = min((file.start for file in files if file.start), default=0)
    end = max([*(file.position for file in files), *(event.time for event in history)])
    state = state.at(end)
    item, deadline = state.item, state.deadline
    return LoggedStory(
        key=_core.as_text(key),
        state=state.name,
        time=end,
        item=structs.replace(item, ttl=ceil(deadline - end)) if item and deadline else item,
        left_at=None if item else state.since or None,
        remembered_since=start,
        history_since=history[0].time if len(history) == KEPT_EVENTS else start,
        flush=state.flush,
        history=list(history),
        missed=missed,
        last_gap=last_gap,
    )


def continues(earlier: LogFile, later: LogFile, files: Sequence[LogFile]) -> bool:
    """Whether two files are of one node. No line says so, which leaves their names and times."""
    if earlier is later:
        return True
    rotated = [file for file in files if stem(file) == stem(earlier)]
    if len(rotated) > 1:
        return later in rotated and (later.start or 0) > earlier.position - ROTATION_SECONDS
    return (later.start or 0) >= earlier.position


def stem(file: LogFile) -> str:
    return ROTATION.sub("", file.name)
