"""What the cache holds and what goes wrong in it: the slower reports, merged and redacted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from memglass.client import Client, UnknownCommand
from memglass.dashboard.redaction import Patterns, Redactor, fetch_patterns
from memglass.events import StoreEvent
from memglass.reports import doctor, keys, size, top
from memglass.reports.findings import FindingGroup

FLUSH_ALERT_SECONDS = 15 * 60

T = TypeVar("T")


@dataclass(frozen=True)
class NodeContents:
    """Not yet redacted. A report is None if the node lacks its command."""

    patterns: Patterns
    families: list[keys.FamilyReport] | None
    findings: list[FindingGroup] | None
    sizing: size.Sizing | None
    sample: top.Sample | None

    @property
    def is_whole(self) -> bool:
        return None not in (self.families, self.findings, self.sizing, self.sample)


@dataclass(frozen=True)
class Contents:
    families: list[keys.FamilyReport] = field(default_factory=list)
    findings: list[FindingGroup] | None = None  # None if no node could say.
    sizing: size.Sizing | None = None
    hot_keys: list[top.HotKey] = field(default_factory=list)

    def flushes_before(self, now: float) -> list[StoreEvent]:
        """The latest flush, for as long as it explains the charts."""
        latest = (group.example for group in self.findings or () if group.finding == "flush")
        return [event for event in latest if event and now - event.time <= FLUSH_ALERT_SECONDS]


def fetch(client: Client) -> NodeContents:
    def if_known(report: Callable[[Client], T]) -> T | None:
        try:
            return report(client)
        except UnknownCommand:
            return None

    return NodeContents(
        # On the same connection as the keys, so that a restart cannot come between them.
        fetch_patterns(client),
        if_known(keys.fetch),
        if_known(doctor.fetch),
        if_known(size.fetch),
        if_known(top.fetch),
    )


def merge(
    nodes: Sequence[NodeContents], between_nodes: Sequence[FindingGroup], redactor: Redactor
) -> Contents:
    families = [list(map(redactor.family, node.families or ())) for node in nodes]
    findings = [node.findings for node in nodes if node.findings is not None]
    # Merging writes the rules anew, and so lacks the names that a lone node knows to be taken.
    groups = findings[0] if len(findings) == 1 else doctor.merge(findings)
    groups = doctor.worst_first([*groups, *between_nodes])
    sizings = [node.sizing for node in nodes if node.sizing]
    rankings = top.merge_rankings([node.sample.rankings for node in nodes if node.sample])
    return Contents(
        keys.merge(families),
        list(map(redactor.finding, groups)) if findings else None,
        size.merge(sizings) if sizings else None,
        list(map(redactor.hot_key, rankings.keys)),
    )
