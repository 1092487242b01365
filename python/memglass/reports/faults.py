"""What is wrong with one key, given what each node of a pool has of it."""

from collections.abc import Iterator
from dataclasses import dataclass

from memglass.reports.copies import LAG_SECONDS, ROUNDING_SECONDS, KeyInPool, Replication
from memglass.reports.findings import Deed
from memglass.reports.peeks import Peek


@dataclass(frozen=True)
class Fault:
    finding: str
    key: KeyInPool
    # An old value's write, or a miss.
    here: Deed
    # What another node has seen, and this one has not.
    there: Deed
    reader: str | None
    # Of the item that is here: the old value, or what the reader has stored since its miss.
    cas: int | None

    @property
    def identity(self) -> tuple[str, str, int | None]:
        """It stays the same for as long as the node does not catch up."""
        return self.key.name, self.here.server, self.cas


def faults_of(key: KeyInPool, replication: Replication) -> list[Fault]:
    faults = list(old_copies(key, replication))
    if replication is Replication.NOTHING:
        faults += needless_misses(key)
    else:
        # Replicas evict, restart and count each on its own. Only an old value that is read matters.
        faults = [fault for fault in faults if fault.finding == "stale_copy"]
    expected = {finding for request in key.requests for finding in request.expected}
    return [fault for fault in faults if fault.finding not in expected]


def old_copies(key: KeyInPool, replication: Replication) -> Iterator[Fault]:
    for copy in key.copies:
        assert copy.item
        news = missed_changes(key, copy, replication)
        if first := min(news, key=lambda deed: deed.time, default=None):
            read_at, reader = last_read(key, copy)
            finding = "stale_copy" if read_at > first.time else "leftover_copy"
            yield Fault(finding, key, stored(copy), first, reader, copy.item.cas)


def missed_changes(key: KeyInPool, copy: Peek, replication: Replication) -> Iterator[Deed]:
    # Only sampled deletes count. A key may also be gone because an operator has cleared its node.
    for delete in key.sampled("delete").values():
        # One that goes to every node may reach one just before a fill, and another just after.
        if delete.server != copy.server and delete.time > copy.time + LAG_SECONDS:
            yield Deed(delete.server, "delete", delete.writer, delete.time)
    # Two fills of one key can differ, as by the time that they hold, and both be right.
    if replication is not Replication.DELETES:
        since = copy.time + (LAG_SECONDS if replication is Replication.WRITES else 0)
        yield from (stored(it) for it in key.copies if it.value != copy.value and it.time > since)


def last_read(key: KeyInPool, copy: Peek) -> tuple[float, str | None]:
    """The item knows the second of its last read, and the sample may know more."""
    if not copy.item or copy.item.read_age is None:
        return 0, None
    at_least = copy.time + copy.age - copy.item.read_age
    read = key.sampled("read").get(copy.server)
    return (max(at_least, read.time), read.writer) if read else (at_least, None)


def needless_misses(key: KeyInPool) -> Iterator[Fault]:
    misses = key.sampled("miss")
    for peek in key.peeks:
        if not (miss := misses.get(peek.server)):
            continue
        if peek.item:  # The reader has filled the key since.
            elsewhere = [it for it in key.copies if it.time < miss.time and it is not peek]
        else:
            # Not a value from before the node started or lost the key, as when a pool has grown.
            since = peek.time + (0 if peek.state == "unknown" else ROUNDING_SECONDS)
            elsewhere = [it for it in key.copies if it.time > since]
        if elsewhere:
            here = Deed(miss.server, "miss", miss.writer, miss.time)
            cas = peek.item.cas if peek.item else None
            yield Fault("wrong_node", key, here, stored(elsewhere[0]), miss.writer, cas)


def stored(copy: Peek) -> Deed:
    return Deed(copy.server, "store", copy.item.writer if copy.item else None, copy.time)
