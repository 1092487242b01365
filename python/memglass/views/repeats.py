"""Finding the stretches of a history in which the same few events come round again and again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from memglass.events import StoreEvent
from memglass.reports.explain import Explanation, node_of

# Enough for two writers in turn, or for a fill, a touch and an expiry.
LONGEST_CYCLE = 3
FEWEST_ROUNDS = 3
OVERWRITES = {"set", "replace", "cas", "delete", "invalidate"}


@dataclass(frozen=True)
class Stretch:
    """`rounds` times the same cycle of events, or else one event alone."""

    events: Sequence[StoreEvent]
    rounds: int
    # Earlier events of the same cycle, which the server has only counted.
    untold: int = 0

    @property
    def last_round(self) -> Sequence[StoreEvent]:
        return self.events[-(len(self.events) // self.rounds) :]

    @property
    def all_rounds(self) -> int:
        return self.rounds + self.untold // len(self.last_round)


def of_story(story: Explanation) -> list[Stretch]:
    """Where the history was cut within a cycle, the first stretch takes in the rest of it."""
    stretches = collapse(story.history)
    for odd, stretch in enumerate(stretches[:LONGEST_CYCLE] if story.older_repeats else ()):
        if stretch.rounds > 1:
            if odd < len(stretch.last_round):
                return [replace(stretch, untold=odd + story.older_repeats), *stretches[odd + 1 :]]
            break
    return stretches


def collapse(history: Sequence[StoreEvent]) -> list[Stretch]:
    """Oldest first. The search runs backwards, so that a last round ends with the latest event."""
    likenesses = [likeness(event) for event in history]
    stretches = []
    end = len(history)
    while end:
        length, rounds = next(cycles(likenesses[:end]), (1, 1))
        stretches.append(Stretch(history[end - length * rounds : end], rounds))
        end -= length * rounds
    return stretches[::-1]


def cycles(likenesses: list[object]) -> Iterator[tuple[int, int]]:
    """The length and the rounds of each cycle that the list ends with, shortest first."""
    for length in range(1, LONGEST_CYCLE + 1):
        rounds = 1
        while likenesses[-(rounds + 1) * length : -rounds * length] == likenesses[-length:]:
            rounds += 1
        if rounds >= FEWEST_ROUNDS:
            yield length, rounds


def likeness(event: StoreEvent) -> object:
    """Sizes may differ, and so may the TTL of an operation that merely passes on what is left."""
    ttl = None if event.op in ("incr", "decr", "append", "prepend") else event.ttl
    # Who overwrote or removed a value matters. Who counted, filled or failed does not.
    overwrites = event.op in OVERWRITES and event.outcome in ("stored", "deleted")
    what = node_of(event), event.op, event.outcome, event.reason, event.findings, event.rule
    return event.writer if overwrites else None, what, event.flags, ttl, event.value
