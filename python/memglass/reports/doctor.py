"""The mistakes that a server has seen."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from memglass.client import Client, UnknownCommand
from memglass.reports import rules
from memglass.reports.findings import Failure, FamilyFigures, FindingGroup
from memglass.reports.merging import added, grouped
from memglass.reports.remedies import unless_set, with_remedies

# Worst first. An older release gives none.
SEVERITIES = {"high": 0, "medium": 1, "low": 2}


def fetch(client: Client, seconds: int | None = None) -> list[FindingGroup]:
    """The worst first, and only those of the last `seconds` if they are given."""
    request = b"doctor" if seconds is None else b"doctor %d" % seconds
    groups = client.records(request, b"FINDING", FindingGroup)
    try:
        in_force = rules.fetch(client) if groups else []
    except UnknownCommand:  # An older release, which could not load a rule.
        return groups
    groups = [structs.replace(it, failures=by_cause([it])) for it in groups]
    return with_remedies([unless_set(it, in_force) for it in groups], [it.name for it in in_force])


def merge(nodes: Sequence[list[FindingGroup]]) -> list[FindingGroup]:
    groups = map(joined, grouped(nodes, lambda group: (group.finding, group.pattern)))
    ranked = worst_first(groups)
    return with_remedies(ranked, [it.under_rule for it in ranked if it.under_rule])


def worst_first(groups: Iterable[FindingGroup]) -> list[FindingGroup]:
    return sorted(groups, key=lambda it: (SEVERITIES.get(it.severity or "", 0), -it.count))


def joined(groups: Sequence[FindingGroup]) -> FindingGroup:
    examples = [group.example for group in groups if group.example]
    families = [group.family for group in groups if group.family]
    return added(
        groups,
        example=max(examples, key=lambda event: event.time, default=None),
        severity=next((group.severity for group in groups if group.severity), None),
        connections=max(filter(None, (group.connections for group in groups)), default=None),
        family=joined_figures(families) if families else None,
        rule_keys=narrowest_keys(groups),
        holds_state=any(group.holds_state for group in groups),
        failures=by_cause(groups),
    )


def by_cause(groups: Sequence[FindingGroup]) -> tuple[Failure, ...]:
    """One name can stand for several hosts, and fail on several nodes."""
    runs = [
        structs.replace(
            max(alike, key=lambda run: run.time),
            count=sum(run.count for run in alike),
            since=min(run.since for run in alike),
        )
        for alike in grouped((group.failures for group in groups), lambda run: run.cause)
    ]
    return tuple(sorted(runs, key=lambda run: -run.count))


def narrowest_keys(groups: Sequence[FindingGroup]) -> tuple[str, ...]:
    """One node may know of another family that the pattern would catch, and the rest may not."""
    narrowed = [group.rule_keys for group in groups if group.rule_keys != (group.pattern,)]
    if not narrowed:
        return groups[0].rule_keys
    return tuple(dict.fromkeys(glob for keys in narrowed for glob in keys))


def joined_figures(families: Sequence[FamilyFigures]) -> FamilyFigures:
    is_warming = any(family.is_warming for family in families)
    return added(families, memory_share=share_of_all(families), is_warming=is_warming)


def share_of_all(families: Sequence[FamilyFigures]) -> float:
    """Of the memory of the nodes that report the family."""
    limit = sum(family.bytes / family.memory_share for family in families if family.memory_share)
    return sum(family.bytes for family in families) / limit if limit else 0
