"""What each writer and family did, second by second, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import floor
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from memglass import _core
from memglass.events import StoreEvent
from memglass.logs.keys import DIGEST

MEASURES = ("writes", "bytes", "deletes", "evictions", "errors")
SOUND_FAILURES = {"not_stored", "exists", "not_found"}
MEASURE_OF_OUTCOME = {
    "stored": "writes",
    "deleted": "deletes",
    "evicted": "evictions",
    **dict.fromkeys(["touched", "expired", "flushed", "scheduled", *SOUND_FAILURES]),
}
# Past this many counts, neighbouring slots are joined, down to the fewest.
MOST_COUNTS, FEWEST_SLOTS = 100_000, 16
# Of writers, and of families. Any more count as `OTHER`.
MOST_NAMES = 5000
OTHER = "other"


class Subject(NamedTuple):
    kind: str  # `writer` or `family`.
    name: str
    measure: str


class Families:
    """The patterns of logged keys. They are learned on the way, since a pipe is read only once."""

    def __init__(self) -> None:
        self._learner = _core.Families()
        self._examples: dict[str, bytes] = {}

    def patterns_of(self, logged: Iterable[str]) -> dict[str, str]:
        keys = {text: plain_key(text) for text in dict.fromkeys(logged)}
        self._learner.learn(raw := list(keys.values()))
        patterns = self._learner.patterns_of(raw)
        for pattern, key in zip(patterns, raw, strict=True):
            if len(self._examples) < MOST_NAMES:
                self._examples.setdefault(pattern, key)
        return dict(
            zip(keys, (it if it in self._examples else OTHER for it in patterns), strict=True)
        )

    def widened(self) -> dict[str, str]:
        """For each pattern that turned out to be part of a wider family, that family's."""
        latest = self._learner.patterns_of(list(self._examples.values()))
        return {
            early: late
            for early, late in zip(self._examples, latest, strict=True)
            if _core.Pattern(late.encode()).matches(early.encode())
        }


def plain_key(logged: str) -> bytes:
    """Without the mark of a redacted part, which then reads as any other identifier."""
    key = unquote_to_bytes(logged) if "%" in logged else logged.encode()
    return DIGEST.sub(lambda digest: digest[0][1:], key) if b"#" in key else key


class Tally:
    """Slot 0 begins at `origin`, and each is `width` seconds long."""

    def __init__(self, origin: float) -> None:
        self.origin = origin
        self.width = 1
        self.slots: defaultdict[int, Counter[Subject]] = defaultdict(Counter)
        self._writers: set[str] = set()

    def add(self, events: Sequence[StoreEvent], patterns: Mapping[str, str]) -> None:
        amounts: Counter[tuple[int, str | None, str, str]] = Counter()
        for event in events:
            if event.key and (measure := measure_of(event)):
                slot, pattern = floor((event.time - self.origin) / self.width), patterns[event.key]
                amounts[slot, event.writer, pattern, measure] += 1
                if measure == "writes":
                    amounts[slot, event.writer, pattern, "bytes"] += event.size or 0
        for (slot, writer, pattern, measure), amount in amounts.items():
            self.slots[slot][Subject("family", pattern, measure)] += amount
            if writer:
                self.slots[slot][Subject("writer", self._name_of(writer), measure)] += amount
        while len(self.slots) > FEWEST_SLOTS and sum(map(len, self.slots.values())) > MOST_COUNTS:
            self._widen()

    def rename_families(self, names: Mapping[str, str]) -> None:
        for counts in self.slots.values():
            for it in [it for it in counts if it.kind == "family" and it.name in names]:
                amount = counts.pop(it)
                counts[it._replace(name=names[it.name])] += amount

    def before(self) -> Counter[Subject]:
        return self.summed(slot for slot in self.slots if slot < 0)

    def during(self) -> Counter[Subject]:
        return self.summed(slot for slot in self.slots if slot >= 0)

    def summed(self, slots: Iterable[int]) -> Counter[Subject]:
        total = Counter[Subject]()
        for slot in slots:
            total.update(self.slots.get(slot, ()))
        return total

    def series(self, measure: str) -> dict[int, int]:
        """In order, and without the slots that have none."""
        totals = {slot: total_of(self.slots[slot], measure) for slot in sorted(self.slots)}
        return {slot: total for slot, total in totals.items() if total}

    def _name_of(self, writer: str) -> str:
        if len(self._writers) < MOST_NAMES:
            self._writers.add(writer)
        return writer if writer in self._writers else OTHER

    def _widen(self) -> None:
        narrow, self.slots = self.slots, defaultdict(Counter)
        self.width *= 2
        for slot, counts in narrow.items():
            self.slots[slot // 2].update(counts)


def measure_of(event: StoreEvent) -> str | None:
    """A delete that finds nothing counts too: it shows just as well what its sender is up to."""
    if event.op == "delete" and event.outcome == "not_found":
        return "deletes"
    return MEASURE_OF_OUTCOME.get(event.outcome, "errors")


def by_name(counts: Counter[Subject], kind: str, measure: str) -> Counter[str]:
    return Counter(
        {it.name: n for it, n in counts.items() if (it.kind, it.measure) == (kind, measure)}
    )


def total_of(counts: Counter[Subject], measure: str) -> int:
    return by_name(counts, "family", measure).total()
