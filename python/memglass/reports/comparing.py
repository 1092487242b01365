"""The findings that no node can make alone. Each node's recent keys are looked up on all."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from memglass.client import ClientError
from memglass.pool import Pool
from memglass.reports import peeks
from memglass.reports.faults import LAG_SECONDS, Fault, KeyInPool
from memglass.reports.findings import Comparison, FindingGroup
from memglass.reports.merging import grouped
from memglass.reports.peeks import Request

SEVERITIES = {"stale_copy": "high", "wrong_node": "medium", "leftover_copy": "low"}
RECENT_SECONDS = 300
# Every node is asked about so many at most, however large the pool is.
COMPARED_KEYS = 1000
# Keys are replicated on purpose if this share of them is. A smaller family goes by the whole pool.
REPLICATED_SHARE, TELLING_KEYS = 0.25, 8
# A monitor gives a key or two of its own to every node, so fewer must be plainly stale.
LEAST_KEYS = 3


class Comparer:
    """One comparison. A node that fails is left out from then on, and is kept in `failures`."""

    def __init__(self, pool: Pool, servers: Collection[str]) -> None:
        self._pool = pool
        self._servers = servers
        self.failures: dict[str, ClientError] = {}

    def findings(self, seconds: int | None = None) -> list[FindingGroup]:
        if len(self._servers) < 2:
            return []
        answers = self._pool.ask(peeks.fetch_requests, among=self._servers)
        self._servers = answers.results.keys()
        self.failures |= answers.failures
        horizon = RECENT_SECONDS if seconds is None else seconds
        requests = by_key(answers.results.values(), horizon)
        keys = self._look_up(requests)
        replicated = replicated_keys(keys)
        first = {key: list(it.faults(key in replicated)) for key, it in keys.items()}
        if not (suspects := {key: requests[key] for key, faults in first.items() if faults}):
            return []
        # A write or a fill may have been on its way.
        time.sleep(LAG_SECONDS)
        lasting = [
            (requests[key][0], fault)
            for key, again in self._look_up(suspects).items()
            for fault in again.faults(key in replicated)
            if any(fault.identity == earlier.identity for earlier in first[key])
            and not any(fault.finding in request.expected for request in requests[key])
        ]
        return list(as_groups(worth_telling(lasting), Counter(map(pattern_of, keys.values()))))

    def _look_up(self, requests: Mapping[str, list[Request]]) -> dict[str, KeyInPool]:
        keys = list(requests)
        answers = self._pool.ask(lambda client: peeks.fetch(client, keys), among=self._servers)
        self._servers = answers.results.keys()
        self.failures |= answers.failures
        nodes = answers.results.values()
        return {key: KeyInPool(requests[key], [node[key] for node in nodes]) for key in keys}


Case = tuple[Request, Fault]


def by_key(nodes: Iterable[list[Request]], seconds: float) -> dict[str, list[Request]]:
    """The latest first. Each node, and each kind of request, gets an equal share of the keys."""
    kinds = grouped(nodes, lambda request: (request.server, request.access))
    requests: defaultdict[str, list[Request]] = defaultdict(list)
    for request in filter(None, chain.from_iterable(zip_longest(*kinds))):
        if request.age <= seconds and (request.key in requests or len(requests) < COMPARED_KEYS):
            requests[request.key].append(request)
    return requests


def pattern_of(key: KeyInPool) -> str:
    return key.requests[0].pattern


def replicated_keys(keys: Mapping[str, KeyInPool]) -> set[str]:
    """With the others of their families, since a pool may replicate only some, such as logins."""
    live = [key for key in keys.values() if key.copies]

    def are_replicated(some: Sequence[KeyInPool]) -> bool:
        return sum(key.is_replicated for key in some) >= REPLICATED_SHARE * len(some)

    families = (it for it in grouped([live], pattern_of) if len(it) >= TELLING_KEYS)
    verdicts = {pattern_of(family[0]): are_replicated(family) for family in families}
    otherwise = are_replicated(live)
    return {name for name, key in keys.items() if verdicts.get(pattern_of(key), otherwise)}


def worth_telling(cases: Sequence[Case]) -> list[Case]:
    def is_plain(fault: Fault) -> bool:
        return fault.finding == "stale_copy" and fault.there.time - fault.here.time > LAG_SECONDS

    told = [
        case
        for alike in grouped([cases], lambda case: case[1].finding)
        if len({request.key for request, _ in alike}) >= LEAST_KEYS
        or any(is_plain(fault) for _, fault in alike)
        for case in alike
    ]
    # Leftovers come with either of the other findings, and would only blur which node to flush.
    return [case for case in told if case[1].finding != "leftover_copy"] or told


def as_groups(cases: Sequence[Case], compared: Counter[str]) -> Iterator[FindingGroup]:
    ways = {(it.finding, it.here.server, it.there.server) for _, it in cases}
    for alike in grouped([cases], lambda case: (case[1].finding, case[0].pattern)):
        # One with all its names, if there is one.
        request, fault = max(
            alike, key=lambda it: (bool(it[1].reader), bool(it[1].there.writer), it[1].there.time)
        )
        comparison = Comparison(
            compared=compared[request.pattern],
            nodes=dict(Counter(it.here.server for _, it in alike).most_common()),
            is_mutual=any(it == fault.finding and (it, b, a) in ways for it, a, b in ways),
            key=request.key,
            here=fault.here,
            there=fault.there,
            reader=fault.reader,
        )
        count = len({request.key for request, _ in alike})
        severity = SEVERITIES[fault.finding]
        yield FindingGroup(fault.finding, request.pattern, count, None, severity, pool=comparison)
