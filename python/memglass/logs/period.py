"""What happened in a period, worked out from logs alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import nlargest, nsmallest
from itertools import islice
from math import floor

from msgspec import Struct

from memglass import _core
from memglass.events import StoreEvent
from memglass.logs import surprises
from memglass.logs.files import LogFile
from memglass.logs.lines import Entry, LogGap
from memglass.logs.order import HELD_SECONDS
from memglass.logs.query import Query
from memglass.logs.surprises import Burst, Standout
from memglass.logs.tally import MEASURES, Families, Tally, total_of
from memglass.reports.doctor import worst_first
from memglass.reports.findings import FindingGroup

# A period is compared with as long a time before it, or with this much if that is longer.
SECONDS_BEFORE = 600
# Less than this says nothing of what is usual.
LEAST_SECONDS_BEFORE = 10
BATCH = 4096
MOST_FLUSHES, MOST_BURSTS = 20, 10


class Flush(Struct, frozen=True):
    file: str
    event: StoreEvent


class Period(Struct, frozen=True):
    """docs/logs.md defines the fields."""

    since: float
    until: float
    compared_since: float | None
    events: int
    missed: int
    totals: dict[str, int]
    flush_count: int
    flushes: list[Flush]
    bursts: list[Burst]
    standouts: list[Standout]
    findings: list[FindingGroup]


class Findings:
    """The count and the latest event of each finding on each pattern."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], tuple[int, StoreEvent]] = {}

    def add(self, finding: str, pattern: str, example: StoreEvent, count: int = 1) -> None:
        earlier, latest = self._groups.get((finding, pattern), (0, example))
        latest = example if example.time >= latest.time else latest
        self._groups[finding, pattern] = earlier + count, latest

    def groups(self, renamed: Mapping[str, str]) -> list[FindingGroup]:
        joined = Findings()
        for (finding, pattern), (count, example) in self._groups.items():
            joined.add(finding, renamed.get(pattern, pattern), example, count)
        return worst_first(
            FindingGroup(finding, pattern, count, example, _core.SEVERITIES.get(finding))
            for (finding, pattern), (count, example) in joined._groups.items()
        )


class Review:
    """Takes in a period's entries and those before it, in any order."""

    def __init__(self, since: float) -> None:
        self.events = 0
        self._since = since
        self._missed = self._flush_count = 0
        self._flushes: list[Flush] = []
        self._families = Families()
        self._findings = Findings()
        self._tally = Tally(since)

    def add(self, file: LogFile, entries: Sequence[Entry]) -> None:
        events = [it for it in entries if isinstance(it, StoreEvent)]
        patterns = self._families.patterns_of(event.key for event in events if event.key)
        self._tally.add(events, patterns)
        for entry in (it for it in entries if it.time >= self._since):
            if isinstance(entry, LogGap):
                self._missed += entry.missed
                continue
            self.events += 1
            for finding in entry.findings:
                self._findings.add(finding, patterns.get(entry.key or "", "*"), entry)
            if entry.op == "flush_all":
                self._flush_count += 1
                self._flushes.append(Flush(file.name, entry))
        self._flushes = nsmallest(MOST_FLUSHES, self._flushes, key=lambda it: it.event.time)

    def conclude(self, start: float, until: float) -> Period:
        """The entries were those from `start` to `until`."""
        since, tally, renamed = self._since, self._tally, self._families.widened()
        tally.rename_families(renamed)
        seconds = max(until - since, 1)
        before = since - start if since - start >= LEAST_SECONDS_BEFORE else 0
        bursts = (
            burst
            for measure in ("deletes", "evictions")
            for burst in surprises.bursts(tally, measure, seconds, before)
        )
        largest = nlargest(MOST_BURSTS, bursts, key=lambda burst: burst.count)
        counts = tally.during()
        return Period(
            since=since,
            until=until,
            compared_since=start if before else None,
            events=self.events,
            missed=self._missed,
            totals={measure: total_of(counts, measure) for measure in MEASURES},
            flush_count=self._flush_count,
            flushes=self._flushes,
            bursts=sorted(largest, key=lambda burst: burst.start),
            standouts=surprises.standouts(tally, seconds, before) if before else [],
            findings=self._findings.groups(renamed),
        )


def review(
    files: Sequence[LogFile], since: float, until: float, now: float, on_block: Callable[[], None]
) -> Period | None:
    """None if the logs have nothing of that time. Either end of it can be infinite."""
    first = min((file.start for file in files if file.start), default=None)
    if first is None:
        return None
    since = max(since, floor(first))
    start = since - max(SECONDS_BEFORE, min(until, now) - since)
    result, query = Review(since), Query(since=start, until=until)
    for file in files:
        entries = entries_of(file, query, on_block)
        while batch := list(islice(entries, BATCH)):
            result.add(file, batch)
    last = max(file.position for file in files)
    # Logs that go on before and after it show a period with no events to have been silent.
    if not result.events and not first < since <= until < last:
        return None
    return result.conclude(max(start, first), max(min(until, last), since))


def entries_of(file: LogFile, query: Query, on_block: Callable[[], None]) -> Iterator[Entry]:
    """A block that is far from the wanted time is not parsed."""
    began = file.start or 0
    while (block := file.next_block()) is not None:
        on_block()
        earliest, latest = sorted((began, file.position))
        if earliest - HELD_SECONDS <= query.until and query.since <= latest + HELD_SECONDS:
            yield from (entry for entry, _ in query.search(file, block))
        began = file.position
