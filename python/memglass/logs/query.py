"""Which lines of a log are wanted, and how to find them without parsing the others."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

from memglass.logs.files import LogFile
from memglass.logs.keys import KeySearch, spellings
from memglass.logs.lines import Entry, LogGap

# The longest word that only such a line has, since a longer one is found faster.
FLUSH, GAP = b'"flush_all"', b'"missed"'


@dataclass(frozen=True)
class Query:
    """An event must pass each filter that is not empty. Writers are as events spell them."""

    keys: Sequence[KeySearch] = ()
    writers: Collection[str] = ()
    ops: Collection[str] = ()
    findings: Collection[str] = ()
    since: float = -inf
    until: float = inf

    def search(self, file: LogFile, block: bytes) -> Iterator[tuple[Entry, bytes]]:
        """The wanted lines of a block in their order, each with what it says."""
        needles = self._needles(block)
        lines = block.split(b"\n") if needles is None else lines_with(needles, block)
        return (found for found in file.entries(lines) if self._accepts(found[0]))

    def _accepts(self, entry: Entry) -> bool:
        if not self.since <= entry.time <= self.until:
            return False
        # Any event may have been lost in a gap, and a flush is about every key.
        return isinstance(entry, LogGap) or (
            (not self.ops or entry.op in self.ops)
            and (not self.writers or entry.writer in self.writers)
            and (not self.findings or any(it in self.findings for it in entry.findings))
            and (
                not self.keys
                or entry.op == "flush_all"
                or any(entry.key and key.matches(entry.key) for key in self.keys)
            )
        )

    def _needles(self, block: bytes) -> list[bytes] | None:
        """For the filter that is likely to pass the fewest lines."""
        if self.keys and not self.findings:
            keys = (needle for key in self.keys for needle in key.needles(block))
            return [*keys, FLUSH, GAP]
        return self._names

    @cached_property
    def _names(self) -> list[bytes] | None:
        names = self.findings or self.writers or self.ops
        return [GAP, *(it for name in names for it in spellings(name))] if names else None


def lines_with(needles: Iterable[bytes], block: bytes) -> list[bytes]:
    ends: dict[int, int] = {}
    for needle in needles:
        found = block.find(needle)
        while found >= 0:
            end = block.find(b"\n", found)
            end = len(block) if end < 0 else end
            ends[block.rfind(b"\n", 0, found) + 1] = end
            found = block.find(needle, end + 1)
    return [block[start : ends[start]] for start in sorted(ends)]
