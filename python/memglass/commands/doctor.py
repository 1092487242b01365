"""`memglass doctor`: the mistakes that the server has seen, and their fixes."""

from collections import defaultdict

import click
import msgspec

from memglass.client import Target
from memglass.commands import units, wording
from memglass.commands.options import connects, echo_json
from memglass.events import StoreEvent


class Group(msgspec.Struct):
    finding: str
    pattern: str
    count: int
    example: StoreEvent


@click.command()
@connects
def doctor(target: Target, as_json: bool) -> None:
    """List the mistakes that clients have made, with fixes."""
    with target.connect() as client:
        reply = client.doctor()
    if as_json:
        echo_json(reply)
        return
    by_finding: dict[str, list[Group]] = defaultdict(list)
    for group in msgspec.convert(reply, list[Group]):
        by_finding[group.finding].append(group)
    reports = [report(finding, groups) for finding, groups in by_finding.items()]
    click.echo("\n\n".join(reports) or "No mistakes seen.")


def report(finding: str, groups: list[Group]) -> str:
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
