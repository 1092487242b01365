"""Asking the nodes at a fixed pace. Pages read the latest overview, and so cost a node nothing."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field

from memglass.client import Target
from memglass.dashboard import contents
from memglass.dashboard.contents import Contents
from memglass.dashboard.redaction import DEFAULT_PATTERNS, Patterns, Redactor
from memglass.pool import Pool
from memglass.reports import top
from memglass.reports.comparing import Comparer
from memglass.reports.top import Activity, Sample

KEPT_MOMENTS = 450
# The counters are read in every round, and the contents in one of so many.
ROUNDS_BETWEEN_REPORTS = 5


@dataclass(frozen=True)
class Node:
    target: Target
    activity: Activity | None  # None while it is down.
    down_since: float | None
    remark: str | None  # Why it is down, or is left out of the contents.

    @property
    def server(self) -> str:
        return str(self.target.endpoint)


@dataclass(frozen=True)
class Moment:
    """The whole pool's rates. Neither is known while no node answers."""

    time: float
    per_second: dict[str, float]
    hit_ratio: float | None


@dataclass(frozen=True)
class Overview:
    time: float = 0
    nodes: list[Node] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)
    contents: Contents = field(default_factory=Contents)
    patterns: frozenset[Patterns] = frozenset()

    @property
    def counters(self) -> Counter[str]:
        """Added up over the nodes that are up."""
        return sum((it.activity.stats.counters() for it in self.nodes if it.activity), Counter())


class Monitor:
    """One thread polls. Any thread may read `overview`, which is replaced whole."""

    def __init__(self, pool: Pool, interval: float) -> None:
        self.interval = interval
        self.overview = Overview()
        self._pool = pool
        self._rounds = 0
        self._samples: dict[str, Sample] = {}
        self._moments: deque[Moment] = deque(maxlen=KEPT_MOMENTS)
        self._contents = Contents()
        self._remarks: dict[str, str] = {}
        # These outlast a node that is down, whose keys then go to the others.
        self._patterns: dict[str, Patterns] = {}

    def run(self) -> None:
        while True:
            time.sleep(self.interval)
            self.poll()

    def poll(self) -> None:
        is_due = self._rounds % ROUNDS_BETWEEN_REPORTS == 0
        self._rounds += 1
        if is_due:
            self._pool.resolve()
        answers = self._pool.ask(top.fetch_rates)
        before, self._samples = self._samples, answers.results
        if is_due or before.keys() != self._samples.keys():
            self._read_contents()

        activities = {
            server: top.between(before.get(server, sample), sample)
            for server, sample in self._samples.items()
        }
        now = time.time()
        if before.keys() & activities.keys():
            total = top.merge(list(activities.values()))
            self._moments.append(Moment(now, total.per_second, total.hit_ratio))
        else:
            self._moments.append(Moment(now, {}, None))

        down_since = {node.server: node.down_since for node in self.overview.nodes}
        errors = {**answers.failures, **answers.left_out}
        nodes = [
            Node(target, activities[server], None, self._remarks.get(server))
            if (server := str(target.endpoint)) in activities
            else Node(target, None, down_since.get(server) or now, reason(server, errors[server]))
            for target in self._pool.targets
        ]
        patterns = frozenset(self._patterns.values())
        self.overview = Overview(now, nodes, list(self._moments), self._contents, patterns)

    def _read_contents(self) -> None:
        targets = {str(target.endpoint): target for target in self._pool.targets}
        # Only of the nodes that have just answered, so that a hung one costs one wait, not two.
        with Pool([targets[server] for server in self._samples]) as living:
            answers = living.ask(contents.fetch)
            between = Comparer(living, answers.results).findings()
        self._patterns = {it: self._patterns.get(it, DEFAULT_PATTERNS) for it in targets}
        self._patterns |= {server: node.patterns for server, node in answers.results.items()}
        redactor = Redactor(self._patterns.values())
        self._contents = contents.merge(list(answers.results.values()), between, redactor)
        self._remarks = {
            server: "lacks some reports: it is memcached, or an older memglass"
            for server, node in answers.results.items()
            if not node.is_whole
        }
        for server, error in {**answers.failures, **answers.left_out}.items():
            self._remarks[server] = f"counters only: {reason(server, error)}"


def reason(server: str, error: Exception) -> str:
    return str(error).removeprefix(f"{server}: ")
