"""Events and findings in words, for explain, tail and doctor alike."""

import textwrap
from urllib.parse import unquote_to_bytes

import click

from memglass.events import RuleAction, StoreEvent
from memglass.views import units
from memglass.views.advice import FIXES

WIDTH = 80
MAX_KEY_BYTES = 250
YEAR_SECONDS = 365.25 * 86400

ERRORS = {
    "too_large": "the value is over the size limit (-I)",
    "no_memory": "there was no memory for it",
    "bad_length": "the byte count did not match the data",
    "non_numeric": "the value is not a number",
    "malformed": "the request was malformed",
    "forbidden": "the command is turned off, or the user is read-only",
    "refused": "a rule refused it",
}
OUTGROWN = "the value has outgrown the size limit (-I)"
REFUSALS = {"not_stored", "exists", "not_found"}
LETDOWNS = {*REFUSALS, "miss"}

# What a rule did, and what it would have done in report mode.
RULE_DEEDS = {
    "drop_stale_fill": "dropped this stale fill, and the key",
    "drop_doubtful_fill": "dropped this fill, which may be stale, and the key",
    "expire_doubtful_fill": "cut the TTL to the fill window, since the value may be stale",
    "coalesce": "held this read until another client had filled the key",
    "wait_in_vain": "held this read for another client's fill, which did not come in time",
    "skip_wait": "let this read miss, since waits have been failing or too many are waiting",
    "refresh_early": "made this read miss, so that its client reloads the key before it expires",
    "drop_lost_update": "dropped this lost update, and the key",
    "drop_blind_overwrite": "dropped this blind overwrite, and the key",
    "refuse_without_cas": "refused this write, which had no CAS token that fits",
    "refuse_writer": "refused this writer",
    "hide_key": "made this read miss, since its client is not among the readers",
    "refuse_reader": "refused this change, whose reply would tell a non-reader about the item",
    "cut_ttl": "cut the TTL to its max_age",
    "evict_over_cap": "made room within its max_memory",
    "drop_oversized": "dropped this value, which is larger than its max_memory, and the key",
    "keep_reserved": "kept this item, within its reserve_memory",
}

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
    return paragraph(FIXES.get(finding, "See docs/findings.md."), f"{indent}Fix: ")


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
    rule = event.rule
    if previous and rule and rule.mode == "enforce" and rule.action.startswith("drop_"):
        return f"removed the value from {previous.writer}"
    if previous and event.outcome in (*REFUSALS, "refused"):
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
        case "stale_fill", _ if event.outcome == "not_stored":
            return (
                f"could not {event.op} what it had loaded, since another load had come first. The "
                "key was invalidated between their misses, so the value that was kept may be older"
            )
        case "stale_fill", _:
            return f"missed the key, {_rival(event)}, and this {event.op} stored older data"
        case "lost_update", _:
            return f"read the key, {_rival(event)}, and this {event.op} undid that"
        case "blind_overwrite", previous if previous:
            age = units.duration(previous.age)
            return f"overwrote what {previous.writer} had stored {age} earlier, without reading it"
        case "flags_changed", previous if previous and previous.writer == event.writer:
            return (
                f"changed the flags from {previous.flags} to {event.flags}, and they keep flipping "
                "back and forth, as if two programs shared its name"
            )
        case "flags_changed", previous if previous:
            return f"changed {previous.writer}'s flags from {previous.flags} to {event.flags}"
        case "ttl_kept_alive", _:
            return "rewrote an unchanged value that has now outlived its TTL three times over"
        case "far_future", _:
            return _far_future(event)
        case "stuck_lock", previous if previous:
            return (
                f"could not take this lock, which {previous.writer} took "
                f"{units.duration(previous.age)} earlier with no TTL, on a connection that is gone"
            )
        case "flush", _:
            return "flushed the cache, which removed every item, logins and locks included"
        case "too_large", previous if previous and event.op in ("append", "prepend"):
            added, held = units.size(event.size or 0), units.size(previous.size)
            return f"could not {event.op} {added} to the {held} that the key holds: {OUTGROWN}"
        case "too_large", _:
            return f"could not store {units.size(event.size or 0)}: {ERRORS['too_large']}"
        case "bad_key", _:
            too_long = len(event.key_bytes or b"") >= MAX_KEY_BYTES
            fault = f"is over {MAX_KEY_BYTES} bytes" if too_long else "goes on after a space"
            return f"could not {event.op}, because the key {fault}"
        case "not_a_number", previous if previous:
            return f"could not {event.op} what {previous.writer} had stored, which is not a number"
        case "stampede", _:
            return "was one of several clients that missed the key together, and each filled it"
        case "expired_on_arrival", _:
            return "sent an exptime that was negative or read as a date past, so nothing was kept"
        case "write_after_eviction", _:
            return f"could not {event.op}, because the key had been evicted"
        case "bad_length", _:
            return "sent a byte count that did not match the data"
        case "hidden_error", _:
            is_outgrown = event.outcome == "too_large" and event.op in ("append", "prepend")
            cause = OUTGROWN if is_outgrown else ERRORS.get(event.outcome, event.outcome)
            return f"was never told that its noreply {event.op} failed: {cause}"
    return f"sent this {event.op}"


def _far_future(event: StoreEvent) -> str:
    years = (event.ttl or 0) / YEAR_SECONDS
    if years > 500:
        return "sent an exptime that reads as a date in milliseconds, so the key never expires"
    if abs(event.time + (event.ttl or 0) - 2**32) <= 2 * YEAR_SECONDS:
        fault = "a negative TTL, which the binary protocol reads as a date in 2106"
    else:
        fault = "a Unix time to which the current time had been added again"
    return f"sent {fault}, so the key lives for {years:.0f} years"


def _rival(event: StoreEvent) -> str:
    """What came between a read and the write that was built on it."""
    if not event.previous:
        return "another connection deleted or changed it"
    is_namesake = event.previous.writer == event.writer
    return f"{'another connection' if is_namesake else event.previous.writer} changed it"


def rule_deed(rule: RuleAction) -> str:
    would = "would have " if rule.mode == "report" else ""
    return f"rule {rule.name} {would}{RULE_DEEDS.get(rule.action, rule.action)}"


def warnings(event: StoreEvent) -> list[str]:
    """The lines under an event: its findings, and what a rule did."""
    lines = [
        click.style(paragraph(f"{finding}: {mistake(finding, event)}", "  ! "), fg="red")
        for finding in event.findings
    ]
    if event.rule:
        lines.append(click.style(paragraph(rule_deed(event.rule), "  > "), fg="cyan"))
    return lines
