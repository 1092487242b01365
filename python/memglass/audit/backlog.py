"""The events from before a live restart, which the old server sends down a pipe."""

import os
import select
import struct

Batch = tuple[int, int, bytes]  # The events missed before it, its own, and their JSON lines.

HEAD = struct.Struct("<QQQ")


class Backlog:
    def __init__(self, fd: int | None) -> None:
        self._fd = fd

    @property
    def is_open(self) -> bool:
        return self._fd is not None

    def pull(self, timeout: float | None) -> Batch | None:
        """The next batch, or None if it is not there in time or the backlog has ended."""
        if self._fd is None:
            return None
        pipe = select.poll()
        pipe.register(self._fd, select.POLLIN)
        if not pipe.poll(timeout and timeout * 1000):
            return None
        try:
            missed, count, size = HEAD.unpack(read_exactly(self._fd, HEAD.size))
            return missed, count, read_exactly(self._fd, size)
        except EOFError:
            os.close(self._fd)
            self._fd = None
            return None

    def abandon(self) -> int:
        """Read to the end, and return the number of events."""
        return sum(missed + count for missed, count, _ in iter(lambda: self.pull(None), None))


def read_exactly(fd: int, size: int) -> bytes:
    received = bytearray()
    while len(received) < size:
        if not (chunk := os.read(fd, size - len(received))):
            raise EOFError
        received += chunk
    return bytes(received)
