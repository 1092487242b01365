"""The wanted lines of many logs, in time order."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush, heapreplace
from itertools import count
from math import inf

from memglass.logs.files import LogFile
from memglass.logs.query import Query

# A log is only nearly in order: an expiry is dated by its deadline, and workers read the clock
# apart. So a line is held until every file is this far past it, or so many others are held.
HELD_SECONDS = 60
HELD_LINES = 50_000
# A file that is ahead of the others adds up to a block.
HELD_LINES_PER_FILE = 2_000


class InTimeOrder:
    """Yields a batch for each block that is read, even an empty one, so that progress can show."""

    def __init__(self, files: Sequence[LogFile], query: Query) -> None:
        self._files = files
        self._query = query
        self._held: list[tuple[float, int, int, bytes]] = []
        self._released_until = -inf
        self.late_lines = 0  # Those that came after their place had been passed.

    def __iter__(self) -> Iterator[list[tuple[LogFile, bytes]]]:
        # By how far each file has been read. That which is furthest behind goes next.
        turns = sorted((file.start or 0, rank) for rank, file in enumerate(self._files))
        begun: set[int] = set()
        numbers = count()
        while turns:
            rank = turns[0][1]
            file = self._files[rank]
            if (block := file.next_block()) is None:
                heappop(turns)
                begun.discard(rank)
            else:
                for entry, line in self._query.search(file, block):
                    heappush(self._held, (entry.time, rank, next(numbers), line))
                heapreplace(turns, (file.position, rank))
                begun.add(rank)
            if turns:
                room = HELD_LINES + HELD_LINES_PER_FILE * len(begun)
                yield from self._release(turns[0][0] - HELD_SECONDS, room)
        yield from self._release(inf, 0)

    def _release(self, before: float, room: int) -> Iterator[list[tuple[LogFile, bytes]]]:
        held, batch = self._held, []
        while held and (held[0][0] < before or len(held) > room):
            time, rank, _, line = heappop(held)
            if time < self._released_until:
                self.late_lines += 1
            else:
                self._released_until = time
            batch.append((self._files[rank], line))
            if len(batch) == HELD_LINES_PER_FILE:
                yield batch
                batch = []
        yield batch
