"""The mistakes that a server has seen."""

from collections.abc import Sequence

from msgspec import Struct

from memglass.client import Client
from memglass.events import StoreEvent
from memglass.reports.merging import added, grouped

# Worst first. An older release gives none.
SEVERITIES = {"high": 0, "medium": 1, "low": 2}


class FamilyFigures(Struct, frozen=True):
    """The family that a `never_read` or `never_hit` is about."""

    hits: int
    bytes: int
    memory_share: float


class FindingGroup(Struct, frozen=True):
    """The cases of one finding among keys of one pattern, with the latest as the example."""

    finding: str
    pattern: str
    count: int
    example: StoreEvent | None
    severity: str | None = None
    connections: int | None = None
    family: FamilyFigures | None = None


def fetch(client: Client, seconds: int | None = None) -> list[FindingGroup]:
    """The worst first, and only those of the last `seconds` if they are given."""
    request = b"doctor" if seconds is None else b"doctor %d" % seconds
    return client.records(request, b"FINDING", FindingGroup)


def merge(nodes: Sequence[list[FindingGroup]]) -> list[FindingGroup]:
    groups = map(joined, grouped(nodes, lambda group: (group.finding, group.pattern)))
    return sorted(groups, key=lambda it: (SEVERITIES.get(it.severity or "", 0), -it.count))


def joined(groups: Sequence[FindingGroup]) -> FindingGroup:
    examples = [group.example for group in groups if group.example]
    families = [group.family for group in groups if group.family]
    return added(
        groups,
        example=max(examples, key=lambda event: event.time, default=None),
        severity=next((group.severity for group in groups if group.severity), None),
        connections=max(filter(None, (group.connections for group in groups)), default=None),
        family=added(families, memory_share=share_of_all(families)) if families else None,
    )


def share_of_all(families: Sequence[FamilyFigures]) -> float:
    """Of the memory of the nodes that report the family."""
    limit = sum(family.bytes / family.memory_share for family in families if family.memory_share)
    return sum(family.bytes for family in families) / limit if limit else 0
