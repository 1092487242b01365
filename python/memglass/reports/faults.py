"""What is wrong with one key, given what each node of a pool has of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from memglass.reports.findings import Deed
from memglass.reports.peeks import Peek, Request

# How long a write or a delete may take to reach every replica.
LAG_SECONDS = 1.0
# A node knows only in which second a key left.
ROUNDING_SECONDS = 1.0


@dataclass(frozen=True)
class Fault:
    finding: str
    # An old value's write, or a miss.
    here: Deed
    # What another node has seen, and this one has not.
    there: Deed
    reader: str | None = None
    cas: int | None = None

    @property
    def identity(self) -> tuple[str, int | None]:
        """It stays the same for as long as the node does not catch up."""
        return self.here.server, self.cas


@dataclass(frozen=True)
class KeyInPool:
    requests: Sequence[Request]
    peeks: Sequence[Peek]

    @property
    def copies(self) -> list[Peek]:
        return [peek for peek in self.peeks if peek.item]

    @property
    def is_replicated(self) -> bool:
        """One writer has stored one value on two nodes at once."""
        return any(
            (a.item.writer, a.item.value) == (b.item.writer, b.item.value)
            for a, b in combinations(self.copies, 2)
            if a.item and b.item and abs(a.time - b.time) <= LAG_SECONDS
        )

    def faults(self, among_replicas: bool) -> Iterator[Fault]:
        """Replicas evict, restart and see racing writes each on its own, which is no fault."""
        yield from self._old_copies(LAG_SECONDS if among_replicas else 0)
        if not among_replicas:
            yield from self._needless_misses()

    def _old_copies(self, lag: float) -> Iterator[Fault]:
        copies, deletes = self.copies, list(self._deletes())
        for copy in copies:
            assert copy.item
            rivals = (it for it in copies if it.item and it.item.value != copy.item.value)
            news = [stored(it) for it in rivals if it.time > copy.time + lag]
            # A delete that goes to every node may reach one just before a fill, and one just after.
            news += [it for it in deletes if it.time > copy.time + LAG_SECONDS]
            news = [it for it in news if it.server != copy.server]
            if first := min(news, key=lambda deed: deed.time, default=None):
                read_at, reader = self._last_read(copy)
                finding = "stale_copy" if read_at > first.time else "leftover_copy"
                yield Fault(finding, stored(copy), first, reader, copy.item.cas)

    def _deletes(self) -> Iterator[Deed]:
        """Only the sample shows one that found nothing, and only the sample knows who sent it."""
        sampled = {it.server: it for it in self.requests if it.access == "delete"}
        for peek in self.peeks:
            if request := sampled.get(peek.server):
                yield Deed(peek.server, "delete", request.writer, request.time)
            elif peek.state == "deleted":
                yield Deed(peek.server, "delete", None, peek.time)

    def _last_read(self, copy: Peek) -> tuple[float, str | None]:
        """The item knows the second of its last read, and the sample may know more."""
        if not copy.item or copy.item.read_age is None:
            return 0, None
        at_least = copy.time + copy.age - copy.item.read_age
        for request in self.requests:
            if (request.server, request.access) == (copy.server, "read"):
                return max(at_least, request.time), request.writer
        return at_least, None

    def _needless_misses(self) -> Iterator[Fault]:
        """Not of a value from before the node started or lost the key, as when a pool grows."""
        misses = {it.server: it for it in self.requests if it.access == "miss"}
        for peek in self.peeks:
            if peek.item or not (miss := misses.get(peek.server)):
                continue
            since = peek.time + (0 if peek.state == "unknown" else ROUNDING_SECONDS)
            # A busy key has been written again since the miss, and still not on this node.
            if copy := next((it for it in self.copies if it.time > since), None):
                here = Deed(miss.server, "miss", miss.writer, miss.time)
                yield Fault("wrong_node", here, stored(copy), miss.writer)


def stored(copy: Peek) -> Deed:
    return Deed(copy.server, "store", copy.item and copy.item.writer, copy.time)
