"""How `doctor` reads: each finding, the keys that it was seen on, and its fix."""

from collections import defaultdict

import click

from memglass.reports.doctor import FindingGroup
from memglass.views import units, wording


def render(groups: list[FindingGroup]) -> str:
    by_finding: dict[str, list[FindingGroup]] = defaultdict(list)
    for group in groups:
        by_finding[group.finding].append(group)
    sections = [section(finding, cases) for finding, cases in by_finding.items()]
    return "\n\n".join(sections) or "No mistakes seen."


def section(finding: str, groups: list[FindingGroup]) -> str:
    lines = [click.style(finding, fg="red", bold=True)]
    for group in groups:
        example = group.example
        when = f"{units.local_time(example.time):%Y-%m-%d %H:%M:%S}"
        lines += [
            f"  {click.style(group.pattern, bold=True)}  {units.counted(group.count, 'time')}",
            f"    latest: {example.key or example.op} at {when}",
            wording.paragraph(wording.mistake(finding, example), "    "),
        ]
    return "\n".join([*lines, wording.fix(finding, "  ")])
