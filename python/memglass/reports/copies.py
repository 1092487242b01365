"""What the nodes of a pool have of one key, and whether they keep copies on purpose."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations

from memglass.reports.merging import grouped
from memglass.reports.peeks import Peek, Request

# How long a write or a delete may take to reach every replica.
LAG_SECONDS = 1.0
# A node knows only in which second a key left.
ROUNDING_SECONDS = 1.0
# Keys are replicated on purpose if this share of them is. A smaller family goes by the whole pool.
REPLICATED_SHARE, TELLING_KEYS = 0.25, 8
# Clients that shard their keys never delete one on two nodes at once, so a few such deletes tell.
TELLING_DELETES = 3


class Replication(Enum):
    """What clients send to several nodes."""

    NOTHING = auto()
    DELETES = auto()  # Each replica is filled by its own readers.
    WRITES = auto()


@dataclass(frozen=True)
class KeyInPool:
    """The key's sampled requests, of which there is one at least, and a peek from each node."""

    requests: Sequence[Request]
    peeks: Sequence[Peek]

    @property
    def name(self) -> str:
        return self.requests[0].key

    @property
    def pattern(self) -> str:
        return self.requests[0].pattern

    @property
    def copies(self) -> list[Peek]:
        return [peek for peek in self.peeks if peek.item]

    def sampled(self, access: str) -> dict[str, Request]:
        """The latest such request on each node that has one."""
        by_time = sorted(self.requests, key=lambda request: request.time)
        return {it.server: it for it in by_time if it.access == access}

    def was_written_to_several(self) -> bool:
        """By any writers, since two nodes need not know one client by the same name."""
        pairs = combinations(self.copies, 2)
        return any(a.value == b.value and abs(a.time - b.time) <= LAG_SECONDS for a, b in pairs)

    def was_deleted_on_several(self) -> bool:
        sampled = self.sampled("delete")
        times = {it.server: it.time for it in self.peeks if it.state == "deleted"}
        times |= {server: request.time for server, request in sampled.items()}
        return any(
            server != request.server and abs(time - request.time) <= LAG_SECONDS + ROUNDING_SECONDS
            for request in sampled.values()
            for server, time in times.items()
        )


def replication_by_family(keys: Collection[KeyInPool]) -> dict[str, Replication]:
    """A pool may replicate only some families, such as logins."""
    live = [key for key in keys if key.copies]
    families = (it for it in grouped([live], lambda key: key.pattern) if len(it) >= TELLING_KEYS)
    verdicts = {family[0].pattern: are_written_to_several(family) for family in families}
    of_the_pool = are_written_to_several(live)
    written = {key.pattern for key in keys if verdicts.get(key.pattern, of_the_pool)}
    deletes = sum(key.was_deleted_on_several() for key in keys if key.pattern not in written)
    rest = Replication.DELETES if deletes >= TELLING_DELETES else Replication.NOTHING
    return {key.pattern: Replication.WRITES if key.pattern in written else rest for key in keys}


def are_written_to_several(keys: Sequence[KeyInPool]) -> bool:
    return sum(key.was_written_to_several() for key in keys) >= REPLICATED_SHARE * len(keys)
