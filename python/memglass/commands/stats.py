"""`memglass stats`: the server's counters, summed up."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

import click

from memglass.client import Target
from memglass.commands import units, wording
from memglass.commands.options import connects, echo_json

# Not `reset` or `detail`, which change the server.
GROUPS = ["settings", "items", "slabs", "sizes", "conns", "audit"]


@click.command()
@connects
@click.argument("group", type=click.Choice(GROUPS), required=False)
@click.option("--all", "-a", "everything", is_flag=True, help="List every field.")
def stats(target: Target, as_json: bool, group: str | None, everything: bool) -> None:
    """Sum up the server's counters, or list one group of them."""
    with target.connect() as client:
        fields = client.stats(group or "")
    if as_json:
        echo_json({name: typed(value) for name, value in fields.items()})
    elif not fields:
        click.echo("Nothing to list.", err=True)
    elif group or everything:
        width = max(map(len, fields))
        for name, value in fields.items():
            click.echo(f"{name:{width}}  {value}")
    else:
        click.echo(click.style(title(target, fields), bold=True))
        for label, text in summary(counters(fields)):
            click.echo(wording.paragraph(text, f"{label:13}"))


def typed(value: str) -> int | float | str:
    if re.fullmatch(r"-?\d+", value):
        return int(value)
    return float(value) if re.fullmatch(r"-?\d+\.\d+", value) else value


def counters(fields: Mapping[str, str]) -> Counter[str]:
    """The whole numbers among the stats. One that this server lacks counts as 0."""
    return Counter({name: int(value) for name, value in fields.items() if value.isdigit()})


def title(target: Target, fields: Mapping[str, str]) -> str:
    ours = fields.get("memglass_version")
    program = f"memglass {ours}" if ours else f"memcached {fields.get('version')}"
    uptime = counters(fields)["uptime"]
    return f"{program} at {target.endpoint}, up {units.duration(uptime) if uptime else '0s'}"


def memory(used: int, limit: int) -> str:
    return f"{units.size(used)} of {units.size(limit)} ({units.share(used, limit)})"


def traffic(received: float, sent: float) -> str:
    return f"{units.size(received)} in, {units.size(sent)} out"


def summary(count: Counter[str]) -> Iterator[tuple[str, str]]:
    def listed(**labels: str) -> str:
        return ", ".join(
            f"{count[name]:,} {label}" for name, label in labels.items() if name in count
        )

    def breakdown(prefix: str) -> str:
        seen = (name for name, number in count.most_common() if number and name.startswith(prefix))
        return listed(**{name: name.removeprefix(prefix) for name in seen}) or "none"

    hit_ratio = units.share(count["get_hits"], count["get_hits"] + count["get_misses"])
    yield "Memory", memory(count["bytes"], count["limit_maxbytes"])
    yield (
        "Items",
        listed(curr_items="now", evictions="evicted", expired_unfetched="expired unread"),
    )
    yield "Reads", f"{listed(get_hits='hit', get_misses='missed')}, hit ratio {hit_ratio}"
    yield "Writes", listed(cmd_set="sent", total_items="stored", cas_badval="lost a cas race")
    yield (
        "Connections",
        listed(curr_connections="open", total_connections="in all", rejected_connections="refused"),
    )
    yield "Network", traffic(count["bytes_read"], count["bytes_written"])
    if "audit_lag" in count:
        yield "Found no key", breakdown("failed_writes_")
        yield "Findings", breakdown("findings_")
        yield "Audit", listed(audit_lag="queued", audit_missed="missed", audit_waits="waits")
