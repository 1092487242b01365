"""How `doctor` reads: each finding, the keys that it was seen on, and its fix."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import click

from memglass.reports import remedies
from memglass.reports.findings import FamilyFigures, FindingGroup
from memglass.views import advice, comparing, failures, units, wording

RULES_HEADING = """\
# To stop this in the server, add to its configuration file and send SIGHUP.
# In report mode a rule changes nothing. Let it see a busy hour before you
# enforce it: `memglass rules` counts what it would have done, and
# `memglass tail PATTERN` shows to which keys.\
"""
COLOURS = {"high": "red", "medium": "yellow", "low": "cyan"}


def render(groups: list[FindingGroup]) -> str:
    by_finding: dict[str, list[FindingGroup]] = defaultdict(list)
    for group in groups:
        by_finding[group.finding].append(group)
    sections = ["\n".join(section(finding, cases)) for finding, cases in by_finding.items()]
    if rules := remedies.in_order(groups):
        sections += [click.style(RULES_HEADING, bold=True), *rules]
    return "\n\n".join(sections) or "No mistakes seen."


def section(finding: str, groups: list[FindingGroup]) -> Iterator[str]:
    severity = groups[0].severity
    title = click.style(finding, fg=COLOURS.get(severity or "high"), bold=True)
    yield f"{title}  severity {severity}" if severity else title
    said = set()
    for group in groups:
        yield f"  {click.style(group.pattern, bold=True)}  {amount(group)}"
        if example := group.example:
            when = f"{units.local_time(example.time):%Y-%m-%d %H:%M:%S}"
            yield f"    latest: {example.key or example.op} at {when}"
            yield wording.paragraph(wording.mistake(finding, example), "    ")
        elif group.pool:
            yield f"    example: {group.pool.key}"
            yield wording.paragraph(comparing.story(finding, group.pool), "    ")
        elif group.family:
            yield wording.paragraph(waste(group.family), "    ")
        yield from (wording.paragraph(failures.story(it), "    ") for it in group.failures)
        if caution := caution_for(group):
            yield wording.paragraph("No rule, as above." if caution in said else caution, "    ")
            said.add(caution)
    if groups[0].pool:
        yield wording.paragraph(comparing.fix(groups), "  Fix: ")
        if command := comparing.flush_command(groups):
            yield f"       {command}"
    else:
        yield from (wording.paragraph(fix, "  Fix: ") for fix in fixes(groups))
    if finding == "hidden_error":
        errors = dict.fromkeys(group.example.outcome for group in groups if group.example)
        causes = filter(None, map(advice.FINDING_OF_ERROR.get, errors))
        yield from (wording.fix(cause, "  ") for cause in causes)


def fixes(groups: Sequence[FindingGroup]) -> list[str]:
    """For groups of one finding. A failing client has one for each cause."""
    by_cause = dict.fromkeys(failures.fix(it) for group in groups for it in group.failures)
    return list(by_cause) or [advice.FIXES.get(groups[0].finding, "See docs/findings.md.")]


def caution_for(group: FindingGroup) -> str | None:
    """Why a finding that a rule could stop gets none."""
    if group.holds_state and group.finding in advice.RACES:
        return f"{state_caution(group)} {advice.RACES_ON_STATE}"
    if group.remedy or group.finding not in remedies.SETTINGS:
        return None
    if group.holds_state:
        return state_caution(group)
    if not remedies.settings_for(group):
        return advice.IS_TOO_SLOW
    if remedies.is_warming(group):
        return advice.IS_WARMING
    return advice.IS_SELDOM_READ if remedies.is_seldom_read(group) else None


def state_caution(group: FindingGroup) -> str:
    settings = " and ".join(remedies.settings_for(group))
    # Only these show that misses are filled.
    if settings and group.finding in ("stale_fill", "stampede"):
        return f"{advice.HOLDS_STATE} {advice.MAY_BE_REBUILT.format(settings)}"
    return advice.HOLDS_STATE


def amount(group: FindingGroup) -> str:
    if group.pool:
        return f"{group.count:,} of {units.counted(group.pool.compared, 'sampled key')}"
    match group.finding:
        case "stampede" if group.connections:
            fills = f"{units.counted(group.count, 'fill')}, by up to {group.connections:,} at once"
            seconds = group.fill_seconds
            return f"{fills}, loading for {units.duration(seconds)} in all" if seconds else fills
        case "never_read":
            return f"{units.counted(group.count, 'item')} left unread"
        case "never_hit":
            return f"missed and filled {units.counted(group.count, 'time')}"
    return units.counted(group.count, "time")


def waste(family: FamilyFigures) -> str:
    return (
        f"These keys hold {units.size(family.bytes)}, which is {family.memory_share:.0%} of the "
        f"memory limit, and have had {units.counted(family.hits, 'hit')}."
    )
