"""Events and findings in words, for explain, tail and doctor alike."""

import textwrap
from urllib.parse import unquote_to_bytes

import click

from memglass.events import StoreEvent
from memglass.views import units

WIDTH = 80

FIXES = {
    "lost_update": (
        "Read with gets and write with cas; on EXISTS, read again and redo the change. "
        "For a plain counter, use incr or decr."
    ),
    "blind_overwrite": (
        "Read with gets before working out the value, then write with cas. "
        "replace would not have stopped this: the key existed."
    ),
    "flags_changed": (
        "Give every writer of these keys the same serializer and compression settings, "
        "or give each format a key prefix of its own."
    ),
    "ttl_kept_alive": (
        "Do not write back what was read from the cache. Let the key expire, then load it from "
        "its source and store it with add. Where renewal is meant, use touch."
    ),
    "expired_on_arrival": (
        "An exptime above 2592000 (30 days) is read as a Unix time. "
        "Send at most 2592000, or the current Unix time plus the TTL."
    ),
    "write_after_eviction": (
        "If the data can be rebuilt, reload it and store it with add, never set, which could "
        "overwrite a newer value. Do not recreate a login or a lock: log in or lock again. "
        "If this is frequent, raise -m."
    ),
    "bad_length": "Send the length of the value in bytes, after encoding it, not in characters.",
    "hidden_error": (
        "Turn noreply off for these writes and handle the error "
        "(pymemcache: default_noreply=False)."
    ),
}

ERRORS = {
    "too_large": "the value is over the size limit (-I)",
    "no_memory": "there was no memory for it",
    "bad_length": "the byte count did not match the data",
    "non_numeric": "the value is not a number",
    "malformed": "the request was malformed",
    "forbidden": "the command is turned off",
}
REFUSALS = {"not_stored", "exists", "not_found"}
LETDOWNS = {*REFUSALS, "miss"}

WHY_GONE = {
    "expired": "it had expired",
    "evicted": "it had been evicted",
    "deleted": "it had been deleted",
    "flushed": "it had been flushed",
    "unknown": "no such key",
}


def paragraph(text: str, lead: str = "") -> str:
    """Wrap under a hanging lead. A key is never broken, so that it can be copied."""
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def fix(finding: str, indent: str = "") -> str:
    return paragraph(FIXES.get(finding, "See docs/auditing.md."), f"{indent}Fix: ")


def outcome(event: StoreEvent, width: int = 0) -> str:
    colour = "red" if event.outcome in ERRORS else "yellow" if event.outcome in LETDOWNS else None
    return click.style(event.outcome, fg=colour) + " " * (width - len(event.outcome))


def lifetime(ttl: float) -> str:
    if ttl < 0:
        return "already expired"
    return f"ttl {units.duration(ttl)}" if ttl else "no ttl"


def detail(event: StoreEvent) -> str:
    """The few words that an event's op and outcome leave unsaid."""
    previous = event.previous
    if event.reason:
        return WHY_GONE.get(event.reason, event.reason)
    if previous and event.outcome in REFUSALS:
        return f"kept the value from {previous.writer}"
    if previous and event.outcome in ("evicted", "expired", "deleted"):
        return f"{units.size(previous.size)}, {units.duration(previous.age)} old"
    parts = []
    if event.value is not None:
        cut = len(unquote_to_bytes(event.value)) < (event.size or 0)
        parts.append(f'"{event.value}"{"..." if cut else ""}')
    if event.size is not None:
        parts.append(units.size(event.size))
    if event.flags:
        parts.append(f"flags {event.flags}")
    if event.ttl is not None:
        parts.append(lifetime(event.ttl))
    return ", ".join(parts)


def who(writer: str | None, address: str | None) -> str:
    if not address:
        return writer or "-"
    named_by_ip = address.rpartition(":")[0].strip("[]") == writer
    return address if named_by_ip else f"{writer} ({address})"


def mistake(finding: str, event: StoreEvent) -> str:
    """What went wrong in this event, as a sentence that begins with who did it."""
    return f"{who(event.writer, event.address)} {_action(finding, event)}."


def _action(finding: str, event: StoreEvent) -> str:
    match finding, event.previous:
        case "lost_update", previous if previous:
            other = "another connection" if previous.writer == event.writer else previous.writer
            return f"read the key, {other} changed it, and this {event.op} undid that"
        case "blind_overwrite", previous if previous:
            age = units.duration(previous.age)
            return f"overwrote what {previous.writer} had stored {age} earlier, without reading it"
        case "flags_changed", previous if previous:
            return f"changed {previous.writer}'s flags from {previous.flags} to {event.flags}"
        case "ttl_kept_alive", _:
            return "rewrote an unchanged value that has now outlived its TTL three times over"
        case "expired_on_arrival", _:
            return "sent an exptime that reads as a date long past, so nothing was kept"
        case "write_after_eviction", _:
            return f"could not {event.op}, because the key had been evicted"
        case "bad_length", _:
            return "sent a byte count that did not match the data"
        case "hidden_error", _:
            cause = ERRORS.get(event.outcome, event.outcome)
            return f"was never told that its noreply {event.op} failed: {cause}"
    return f"sent this {event.op}"


def warnings(event: StoreEvent) -> list[str]:
    return [
        click.style(paragraph(f"{finding}: {mistake(finding, event)}", "  ! "), fg="red")
        for finding in event.findings
    ]
