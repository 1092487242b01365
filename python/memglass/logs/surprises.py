"""What in a period was unlike the time before it."""

from collections.abc import Iterator
from math import ceil
from statistics import median

from msgspec import Struct

from memglass.logs.tally import Tally, by_name

# A burst is so many times the usual rate, and the highest rate before, and has so many a second.
OVER_USUAL, OVER_PEAK, LEAST_RATE = 5, 2, 10
PAUSE_SECONDS = 5
# A writer or a family stands out if a rate has risen or fallen by this factor.
FACTOR = 3
# Anything less is not worth a line.
LEAST_EVENTS, LEAST_BYTES = 100, 10 << 20
NAMED = 3


class Share(Struct, frozen=True):
    name: str
    amount: int


class Burst(Struct, frozen=True):
    """docs/logs.md defines the fields."""

    measure: str
    start: float
    end: float
    count: int
    families: list[Share]
    writers: list[Share]
    written: list[Share]


class Standout(Struct, frozen=True):
    """docs/logs.md defines the fields."""

    kind: str
    name: str
    measure: str
    amount: int
    usual: int

    @property
    def weight(self) -> float:
        """1 is just worth telling."""
        least = LEAST_BYTES if self.measure == "bytes" else LEAST_EVENTS
        return abs(self.amount - self.usual) / least


def bursts(tally: Tally, measure: str, seconds: float, seconds_before: float) -> Iterator[Burst]:
    series = tally.series(measure)
    during = {slot: count for slot, count in series.items() if slot >= 0}
    if seconds_before:
        before = [count for slot, count in series.items() if slot < 0]
        usual = sum(before) * tally.width / seconds_before
        ceiling = max(OVER_USUAL * usual, OVER_PEAK * max(before, default=0))
    else:
        # More zeros than there are other slots would not change the median.
        idle = min(ceil(seconds / tally.width) - len(during), len(during) + 1)
        ceiling = OVER_USUAL * median([*during.values(), *[0] * idle] or [0])
    ceiling = max(ceiling, LEAST_RATE * tally.width)

    runs: list[list[int]] = []
    for slot in (slot for slot, count in during.items() if count > ceiling):
        if not runs or (slot - runs[-1][-1] - 1) * tally.width > PAUSE_SECONDS:
            runs.append([])
        runs[-1].append(slot)
    found = (burst_in(tally, measure, run[0], run[-1]) for run in runs)
    return (burst for burst in found if burst.count >= LEAST_EVENTS)


def burst_in(tally: Tally, measure: str, first: int, last: int) -> Burst:
    counts = tally.summed(range(first, last + 1))

    def largest(kind: str, measure: str) -> list[Share]:
        return [Share(*it) for it in by_name(counts, kind, measure).most_common(NAMED) if it[1]]

    # Nobody sends an eviction, but somebody's writes need its room.
    is_eviction = measure == "evictions"
    return Burst(
        measure=measure,
        start=tally.origin + first * tally.width,
        end=tally.origin + (last + 1) * tally.width,
        count=by_name(counts, "family", measure).total(),
        families=largest("family", measure),
        writers=largest("writer", "bytes" if is_eviction else measure),
        written=largest("family", "bytes") if is_eviction else [],
    )


def standouts(tally: Tally, seconds: float, seconds_before: float) -> list[Standout]:
    """The greatest changes first."""
    before, during = tally.before(), tally.during()
    changes = (
        Standout(*subject, during[subject], round(before[subject] * seconds / seconds_before))
        for subject in sorted(before.keys() | during.keys())
    )
    found = (
        it
        for it in changes
        if it.weight >= 1 and max(it.amount, it.usual) >= FACTOR * min(it.amount, it.usual)
    )
    return sorted(found, key=lambda it: -it.weight)
