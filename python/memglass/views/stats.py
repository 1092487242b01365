"""How `stats` reads: a summary of the counters, or every field."""

from collections import Counter
from collections.abc import Iterator

import click

from memglass.reports.stats import Stats
from memglass.views import flash, units, wording


def render(stats: Stats) -> str:
    facts = [*summary(stats.counters()), ("Warming", warming(stats))]
    rows = (wording.paragraph(text, f"{label:13}") for label, text in facts if text)
    return "\n".join([click.style(title(stats), bold=True), *rows])


def render_fields(stats: Stats) -> str:
    width = max(map(len, stats.fields))
    return "\n".join(f"{name:{width}}  {value}" for name, value in stats.fields.items())


def title(stats: Stats) -> str:
    release = stats.fields.get("memglass_version")
    program = f"memglass {release}" if release else f"memcached {stats.fields.get('version')}"
    uptime = stats.counters()["uptime"]
    return f"{program} at {stats.server}, up {units.duration(uptime) if uptime else '0s'}"


def warming(stats: Stats) -> str:
    """Empty if the server has had no source, or has all of it."""
    state, count = stats.fields.get("warm_state", "done"), stats.counters()
    items = f"{count['warm_items']:,} of {count['warm_source_items']:,} items"
    return "" if state == "done" else f"{state}, with {items}"


def memory(used: int, limit: int) -> str:
    return f"{units.size(used)} of {units.size(limit)} ({units.share(used, limit)})"


def traffic(received: float, sent: float) -> str:
    return f"{units.size(received)} in, {units.size(sent)} out"


def compression(count: Counter[str]) -> str:
    saved = units.size(count["compression_saved_bytes"])
    return (
        f"{count['compressed_items']:,} items, {saved} saved;"
        f" {count['compression_attempts']:,} values tried, {count['decompressions']:,} reads"
        f" decompressed, {units.size(count['dictionary_bytes'])} of dictionaries"
    )


def summary(count: Counter[str]) -> Iterator[tuple[str, str]]:
    def listed(**labels: str) -> str:
        return ", ".join(
            f"{count[name]:,} {label}" for name, label in labels.items() if name in count
        )

    def breakdown(prefix: str, label: str = "{}") -> str:
        seen = (name for name, number in count.most_common() if number and name.startswith(prefix))
        return listed(**{name: label.format(name.removeprefix(prefix)) for name in seen}) or "none"

    hit_ratio = units.share(count["get_hits"], count["get_hits"] + count["get_misses"])
    yield "Memory", memory(count["bytes"], count["limit_maxbytes"])
    yield (
        "Items",
        listed(curr_items="now", evictions="evicted", expired_unfetched="expired unread"),
    )
    if count["compression_attempts"]:
        yield "Compression", compression(count)
    if count["extstore_limit_maxbytes"]:
        yield "Flash", flash.holding(count)
        yield "Flash I/O", flash.work(count)
    yield "Reads", f"{listed(get_hits='hit', get_misses='missed')}, hit ratio {hit_ratio}"
    yield "Writes", listed(cmd_set="sent", total_items="stored", cas_badval="lost a cas race")
    yield (
        "Connections",
        listed(curr_connections="open", total_connections="in all", rejected_connections="refused"),
    )
    yield "Network", traffic(count["bytes_read"], count["bytes_written"])
    if "audit_lag" in count:
        yield "Write misses", breakdown("failed_writes_", "on {} keys")
        yield "Findings", breakdown("findings_")
        yield "Audit", listed(audit_lag="queued", audit_missed="missed", audit_waits="waits")
