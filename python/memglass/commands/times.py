"""Lengths of time and moments, as people type them."""

import re
import time
from datetime import date, datetime
from datetime import time as time_of_day
from math import inf

import click

from memglass.views.units import SECONDS_IN

MAX_SECONDS = 2**32 - 1


def seconds_in(text: str) -> int | None:
    if not re.fullmatch(r"([0-9]{1,12}[dhms] *)+|[0-9]{1,12}", text):
        return None
    parts = re.findall(r"([0-9]+)([dhms]?)", text)
    return min(sum(int(amount) * SECONDS_IN[unit or "s"] for amount, unit in parts), MAX_SECONDS)


def duration_in(text: str | None, option: str) -> int | None:
    if text is None:
        return None
    if (seconds := seconds_in(text)) is None:
        raise refusal(text, option, "90s, 10m, 1h30m or 2d")
    return seconds


def moment_in(text: str | None, option: str) -> float | None:
    """A Unix time. Without a zone the time is local, as in the output."""
    if text is None:
        return None
    text = text.strip()
    try:
        if re.fullmatch(r"[0-9]{10}(\.[0-9]+)?", text):
            return float(text)
        # A bare number could be a year, a date or a length of time.
        if not text.isdigit():
            if (seconds := seconds_in(text)) is not None:
                return time.time() - seconds
            text = re.sub(r"(^|[ T])(?=[0-9]:)", r"\g<1>0", re.sub(r" ?UTC$", "Z", text))
            if re.match(r"[0-9]{2}:", text):
                return datetime.combine(date.today(), time_of_day.fromisoformat(text)).timestamp()
            return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        pass
    forms = "1h (ago), 14:30 (today), 2027-01-31 or '2027-01-31 14:30'"
    raise refusal(text, option, forms)


def span(since: float | None, until: float | None) -> tuple[float, float]:
    start, end = -inf if since is None else since, inf if until is None else until
    if start > end:
        raise click.UsageError("--since is later than --until")
    return start, end


def refusal(text: str, option: str, forms: str) -> click.BadParameter:
    return click.BadParameter(f"give a time such as {forms}, not {text!r}", param_hint=[option])
