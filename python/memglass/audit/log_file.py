"""The audit log. The core's JSON lines go to the file as they are, never through objects."""

import logging
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memglass.audit.delivery import EventsLost
from memglass.errors import cause, trying_to

log = logging.getLogger("memglass")

OPEN_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_CREAT


class AuditLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._unmarked_gap = 0
        self._reopen_failed = False
        with trying_to(f"open the audit log {path}"):
            self._fd = open_log(path)

    def write(self, lines: bytes) -> None:
        self._follow_rotation()
        try:
            self._mark_gap()
        except EventsLost as error:
            raise EventsLost(lines.count(b"\n"), str(error)) from None
        self._append(lines)

    def gap(self, missed: int) -> None:
        self._unmarked_gap += missed
        self._follow_rotation()
        self._mark_gap()

    def close(self) -> None:
        try:
            self._mark_gap()
        finally:
            os.close(self._fd)

    def _mark_gap(self) -> None:
        """Whoever reads the file later must be able to tell that it is incomplete."""
        if self._unmarked_gap:
            self._append(
                b'{"time":%.6f,"op":"gap","missed":%d}\n' % (time.time(), self._unmarked_gap)
            )
            self._unmarked_gap = 0

    def _append(self, lines: bytes) -> None:
        written = 0
        try:
            while written < len(lines):
                written += os.write(self._fd, memoryview(lines)[written:])
        except OSError as error:
            whole = lines.rfind(b"\n", 0, written) + 1
            if written > whole:
                # Half a line would spoil the next one too.
                with suppress(OSError):
                    os.ftruncate(self._fd, os.fstat(self._fd).st_size - (written - whole))
            reason = f"cannot write the audit log {self._path}: {cause(error)}"
            raise EventsLost(lines.count(b"\n", whole), reason) from error

    def _follow_rotation(self) -> None:
        """Notice that the file was moved or removed, so that logrotate need send no signal."""
        with suppress(OSError):
            if os.path.samestat(self._path.stat(), os.fstat(self._fd)):
                return
        try:
            fresh = open_log(self._path)
        except OSError as error:
            if not self._reopen_failed:
                log.warning(
                    "cannot reopen the audit log %s: %s; still writing to the old file",
                    *(self._path, cause(error)),
                )
            self._reopen_failed = True
        else:
            os.close(self._fd)
            self._fd, self._reopen_failed = fresh, False


def open_log(path: Path) -> int:
    fd = os.open(path, OPEN_FLAGS, 0o600)
    status = os.fstat(fd)
    if stat.S_ISREG(status.st_mode):
        if status.st_mode & stat.S_IROTH:
            log.warning("every user can read the audit log %s; chmod 600 it", path)
        # A crash can leave half a line.
        with suppress(OSError), path.open("rb") as file:
            if status.st_size and os.pread(file.fileno(), 1, status.st_size - 1) != b"\n":
                os.write(fd, b"\n")
    return fd


def check_log(path: Path) -> None:
    """Unlike `open_log`, it writes nothing, so a running server may be using the file."""
    with trying_to(f"open the audit log {path}"):
        os.close(os.open(path, OPEN_FLAGS, 0o600))


@contextmanager
def leaving_no_empty_log(path: Path) -> Iterator[None]:
    """After an error, remove a log that was made meanwhile and has nothing in it."""
    file = Path(os.path.realpath(path))
    is_new = not os.path.lexists(file)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            if is_new and file.stat().st_size == 0:
                file.unlink()
        raise
