"""Lengths of time and moments, as people type them."""

import re
import time
from datetime import date, datetime
from datetime import time as time_of_day

import click

from memglass.views.units import SECONDS_IN

MAX_SECONDS = 2**32 - 1


def seconds_in(text: str) -> int | None:
    if not re.fullmatch(r"([0-9]{1,12}[dhms] *)+|[0-9]{1,12}", text):
        return None
    parts = re.findall(r"([0-9]+)([dhms]?)", text)
    return min(sum(int(amount) * SECONDS_IN[unit or "s"] for amount, unit in parts), MAX_SECONDS)


def parse_duration(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if (seconds := seconds_in(text)) is None:
        raise click.BadParameter(f"give a time such as 90s, 10m, 1h30m or 2d, not {text!r}")
    return seconds


def parse_moment(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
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
    raise click.BadParameter(f"give a time such as {forms}, not {text!r}")
