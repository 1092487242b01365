"""How `log` reads: as `tail` does, with the date where it changes, and the gaps."""

import json
from collections.abc import Sequence
from datetime import date
from urllib.parse import quote

import click
import msgspec

from memglass.events import StoreEvent
from memglass.logs.files import LogFile
from memglass.logs.lines import LogGap, parse
from memglass.views import tail, units


class Transcript:
    def __init__(self, files: Sequence[LogFile], with_file: bool) -> None:
        self._width = max(len(file.name) for file in files) if with_file else 0
        self._day = date.today()

    def render(self, file: LogFile, line: bytes) -> str:
        entry = parse(line)
        assert entry  # It was parsed in order to be chosen.
        if isinstance(entry, LogGap):
            words = f"... gap: {inert(file.name)} lacks {units.counted(entry.missed, 'event')} here"
            text = click.style(f"{units.clock(entry.time)}  {words}", fg="yellow")
        else:
            event = entry if is_inert(line) else made_inert(entry)
            text = tail.render(event, inert(file.name).ljust(self._width) if self._width else "")
        if (day := date.fromtimestamp(entry.time)) == self._day:
            return text
        self._day = day
        return f"{click.style(str(day), bold=True)}\n{text}"


def as_json(_file: LogFile, line: bytes) -> str:
    """The line itself, so that the fields of a later release stay."""
    text = line.decode(errors="replace")
    return text if text.isprintable() else json.dumps(json.loads(text))


def nothing_found(files: Sequence[LogFile]) -> str:
    start = min((file.start for file in files if file.start), default=None)
    if start is None:
        return "The logs hold no events."
    end = max(file.position for file in files)
    return f"No event matches. The logs run from {stamp(start)} to {stamp(end)}."


def stamp(unix_time: float) -> str:
    return f"{units.local_time(unix_time):%Y-%m-%d %H:%M:%S}"


def is_inert(line: bytes) -> bool:
    return b"\\" not in line and line.decode(errors="replace").isprintable()


def made_inert(event: StoreEvent) -> StoreEvent:
    """A server escapes what it logs, but a file can come from anywhere."""

    def cleaned(value: object) -> object:
        if isinstance(value, dict):
            return {name: cleaned(inner) for name, inner in value.items()}
        if isinstance(value, tuple | list):
            return list(map(cleaned, value))
        return inert(value) if isinstance(value, str) else value

    return msgspec.convert(cleaned(msgspec.to_builtins(event)), StoreEvent)


def inert(text: str) -> str:
    return "".join(it if it.isprintable() else quote(it, errors="surrogateescape") for it in text)
