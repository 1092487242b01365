"""The findings that no node can make alone. Each node's recent keys are looked up on all."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from time import sleep
from typing import TypeVar

from memglass.client import Client, ClientError
from memglass.pool import Pool
from memglass.reports import peeks
from memglass.reports.copies import LAG_SECONDS, KeyInPool, replication_by_family
from memglass.reports.faults import Fault, faults_of
from memglass.reports.findings import Comparison, FindingGroup
from memglass.reports.merging import grouped
from memglass.reports.peeks import Request

T = TypeVar("T")

SEVERITIES = {"stale_copy": "high", "wrong_node": "medium", "leftover_copy": "low"}
RECENT_SECONDS = 300
# Every node is asked about so many at most, however large the pool is.
COMPARED_KEYS = 1000
# A monitor gives a key or two of its own to every node, so fewer must be plainly stale.
LEAST_KEYS = 3
MUTUAL_SHARE = 0.5


class Comparer:
    """One comparison. A node that gives no answer is asked no more, and is kept in `missing`."""

    def __init__(self, pool: Pool, servers: Collection[str]) -> None:
        self._pool = pool
        self._servers = servers
        self.missing: dict[str, ClientError] = {}

    def findings(self, seconds: int | None = None) -> list[FindingGroup]:
        """Among the keys that were asked for in the last `seconds`."""
        if len(self._servers) < 2:
            return []
        horizon = RECENT_SECONDS if seconds is None else seconds
        keys = self._look_up(recent_keys(self._ask(peeks.fetch_requests), horizon))
        replication = replication_by_family(keys)

        def faults(among: Iterable[KeyInPool]) -> list[Fault]:
            return [fault for key in among for fault in faults_of(key, replication[key.pattern])]

        if not worth_telling(first := faults(keys)):
            return []
        sleep(LAG_SECONDS)  # A write or a fill may have been on its way.
        suspects = {fault.key.name: fault.key.requests for fault in first}
        seen = {fault.identity for fault in first}
        lasting = [it for it in faults(self._look_up(suspects.values())) if it.identity in seen]
        return list(as_groups(worth_telling(lasting), Counter(key.pattern for key in keys)))

    def _look_up(self, keys: Collection[Sequence[Request]]) -> list[KeyInPool]:
        names = [requests[0].key for requests in keys]
        nodes = self._ask(lambda client: peeks.fetch(client, names))
        return [KeyInPool(requests, found) for requests, *found in zip(keys, *nodes, strict=True)]

    def _ask(self, fetch: Callable[[Client], T]) -> Collection[T]:
        answers = self._pool.ask(fetch, among=self._servers)
        self._servers = answers.results.keys()
        self.missing |= {**answers.left_out, **answers.failures}
        return answers.results.values()


def recent_keys(nodes: Iterable[list[Request]], seconds: float) -> list[list[Request]]:
    """The requests of each key. Each node, and each kind of request, gets an equal share."""
    kinds = grouped(nodes, lambda request: (request.server, request.access))
    in_turn = filter(None, chain.from_iterable(zip_longest(*kinds)))
    # However old a delete is, a copy that it did not reach is still stale.
    keys = grouped([(it for it in in_turn if it.age <= seconds or it.access == "delete")], key_of)
    recent = (key for key in keys if any(request.age <= seconds for request in key))
    return list(islice(recent, COMPARED_KEYS))


def key_of(request: Request) -> str:
    return request.key


def worth_telling(faults: Sequence[Fault]) -> list[Fault]:
    def is_plain(fault: Fault) -> bool:
        return fault.finding == "stale_copy" and fault.there.time - fault.here.time > LAG_SECONDS

    told = [
        fault
        for alike in grouped([without_moved_keys(faults)], lambda fault: fault.finding)
        if len({fault.key.name for fault in alike}) >= LEAST_KEYS or any(map(is_plain, alike))
        for fault in alike
    ]
    # Leftovers come with either of the other findings, and would only blur which node to flush.
    return [fault for fault in told if fault.finding != "leftover_copy"] or told


def without_moved_keys(faults: Sequence[Fault]) -> list[Fault]:
    """A key that has moved, as in a failover, is missed once and filled by those who stored it."""
    storers = {fault.there.writer for fault in faults if fault.finding == "wrong_node"}
    return [
        fault
        for fault in faults
        if fault.finding != "wrong_node" or fault.cas is None or fault.reader not in storers
    ]


def is_mutual(faults: Sequence[Fault]) -> bool:
    """A few go the other way after a failover too, since clients do not all return at once."""
    ways = Counter((it.here.server, it.there.server) for it in faults)
    both_ways = sum(min(count, ways[there, here]) for (here, there), count in ways.items())
    return both_ways >= MUTUAL_SHARE * len(faults)


def as_groups(faults: Sequence[Fault], compared: Counter[str]) -> Iterator[FindingGroup]:
    for alike in grouped([faults], lambda fault: (fault.finding, fault.key.pattern)):
        latest = max(alike, key=lambda it: (bool(it.reader), it.there.time))
        finding, pattern = latest.finding, latest.key.pattern
        comparison = Comparison(
            compared=compared[pattern],
            nodes=dict(Counter(it.here.server for it in alike).most_common()),
            is_mutual=is_mutual([it for it in faults if it.finding == finding]),
            key=latest.key.name,
            here=latest.here,
            there=latest.there,
            reader=latest.reader,
        )
        count = len({it.key.name for it in alike})
        yield FindingGroup(finding, pattern, count, None, SEVERITIES[finding], pool=comparison)
