"""Going into the background (`-d`), and the pid file (`-P`)."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memglass.errors import cause
from memglass.process.console import log


class Daemon:
    """Forks on construction, which must come before any thread exists.

    Only the child returns. The parent waits for `detach` or for the child's death, so the
    command's exit status says whether the server is up, and errors still reach the terminal.
    """

    def __init__(self) -> None:
        waiting, self._ready = os.pipe()
        if child := os.fork():
            os.close(self._ready)
            if os.read(waiting, 1):
                sys.exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            sys.exit(max(status, 1))
        os.close(waiting)
        os.setsid()

    def detach(self, *, keep_output: bool) -> None:
        sys.stdout.flush()
        null = os.open(os.devnull, os.O_RDWR)
        for stream in (0,) if keep_output else (0, 1, 2):
            os.dup2(null, stream)
        os.close(null)
        with suppress(BrokenPipeError):
            os.write(self._ready, b"!")
        os.close(self._ready)


@contextmanager
def pid_file(path: Path) -> Iterator[None]:
    """As in memcached, a file that cannot be written is no reason not to serve."""
    try:
        # After a live restart it is right already, and nobody must find it empty.
        if not has_own_pid(path):
            path.write_bytes(b"%d\n" % os.getpid())
    except OSError as error:
        log.warning("cannot write the pid file %s: %s", path, cause(error))
    try:
        yield
    finally:
        remove_pid_file(path)


def remove_pid_file(path: Path) -> None:
    # A successor may have written its own by now.
    if has_own_pid(path):
        with suppress(OSError):
            path.unlink()


def has_own_pid(path: Path) -> bool:
    try:
        return path.is_file() and path.read_bytes() == b"%d\n" % os.getpid()
    except OSError:
        return False
