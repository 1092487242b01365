"""Warm restart: when a snapshot file is loaded, set aside, removed and written.

The core reads and writes the format. While a server runs it holds `FILE.partial` open and locked.
That one file proves at start that the path can be written, keeps a second server away, and at the
stop is filled and renamed to `FILE`.
"""

import errno
import fcntl
import itertools
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from memglass import _core
from memglass.config.values import MIB
from memglass.errors import trying_to
from memglass.inheritance import Estate

log = logging.getLogger("memglass")

PROGRESS_SECONDS = 1
# Covers the moment between a predecessor closing its ports and writing its first byte.
HANDOVER_SECONDS = 2


class Snapshot:
    def __init__(self, path: Path, estate: Estate) -> None:
        # Resolved, so that renaming replaces a link's target and not the link.
        self._path = Path(os.path.realpath(path))
        self._partial = partial_of(path)
        with trying_to(f"use {self._path} for snapshots"):
            require_ours(self._path)
            inherited = estate.claim("snapshot", self._partial)
            self._fd: int | None = claim(self._partial) if inherited is None else inherited
            estate.keep("snapshot", self._partial, self._fd)
            self.locked_file = os.fstat(self._fd)

    def load(self, core: _core.Core, max_age_seconds: float) -> None:
        with trying_to(f"load the snapshot {self._path}"):
            size = self._path.stat().st_size if self._path.exists() else 0
            if size == 0:
                log.info("no snapshot at %s; starting cold", self._path)
                return
            started = time.monotonic()
            try:
                with self._path.open("rb") as file:
                    report = progress(file.fileno(), "loading the snapshot", f" of {size // MIB}")
                    loaded, left_out = core.load_snapshot(file.fileno(), max_age_seconds, report)
            except _core.StaleSnapshotError as error:
                log.warning("the snapshot %s was not loaded: %s; starting cold", self._path, error)
            except _core.SnapshotError as error:
                log.warning(
                    "the snapshot %s was not loaded: %s; set aside as %s; starting cold",
                    *(self._path, error, self._set_aside()),
                )
            else:
                log.info(
                    "loaded %d items from %s in %.1f s; %d had expired or did not fit",
                    *(loaded, self._path, time.monotonic() - started, left_out),
                )

    def discard(self) -> None:
        """Call before serving: from the first write on, the file would bring back stale data."""
        with trying_to(f"remove the used snapshot {self._path}"):
            if self._path.exists():
                self._path.unlink()
                sync_directory(self._path.parent)

    def save(self, core: _core.Core) -> None:
        started = time.monotonic()
        with trying_to(f"save the snapshot {self._path}"):
            if self._fd is None or not is_at(self._fd, self._partial):
                # Something, such as a cleaner of old files, removed it while the server ran.
                self.release()
                self._fd = claim(self._partial)
            items = core.save_snapshot(self._fd, progress(self._fd, "saving the snapshot", ""))
            os.fsync(self._fd)
            require_ours(self._path)
            self._partial.replace(self._path)
            sync_directory(self._path.parent)
        self.release()
        log.info("saved %d items to %s in %.1f s", items, self._path, time.monotonic() - started)

    def release(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            with suppress(OSError):
                if is_at(fd, self._partial):
                    self._partial.unlink()
            os.close(fd)

    def _set_aside(self) -> Path:
        """Replace the last file that was set aside, so that they cannot fill the disk."""
        require_ours(self._path)
        names = (Path(f"{self._path}.rejected{number or ''}") for number in itertools.count())
        return self._path.replace(next(filter(is_ours, names)))


def partial_of(path: Path) -> Path:
    return Path(f"{os.path.realpath(path)}.partial")


def is_ours(path: Path) -> bool:
    """Whether `path` is free or holds a snapshot, however early that was cut short."""
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return _core.SNAPSHOT_MAGIC.startswith(file.read(len(_core.SNAPSHOT_MAGIC)))


def require_ours(path: Path) -> None:
    if not is_ours(path):
        advice = "move it, or give -e another path"
        raise OSError(errno.EEXIST, f"{path.name} is not a memglass snapshot; {advice}")


def claim(partial: Path) -> int:
    """Open, lock and empty the file, after any server that is saving to it has finished."""
    while True:
        require_ours(partial)
        with ExitStack() as unless_claimed:
            fd = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            unless_claimed.callback(os.close, fd)
            lock(fd)
            # The last holder may have renamed it.
            if is_at(fd, partial):
                os.fchmod(fd, 0o600)
                os.ftruncate(fd, 0)
                unless_claimed.pop_all()
                return fd


def try_to_lock(fd: int) -> bool:
    deadline = time.monotonic() + HANDOVER_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.01)
    return False


def lock(fd: int) -> None:
    if try_to_lock(fd):
        return
    if os.fstat(fd).st_size == 0:
        raise OSError(errno.EBUSY, "another server is using it")
    log.info("waiting for another server to finish saving the snapshot")
    fcntl.flock(fd, fcntl.LOCK_EX)


def is_at(fd: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(fd), path.lstat())
    except FileNotFoundError:
        return False


def sync_directory(directory: Path) -> None:
    fd = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def progress(fd: int, activity: str, total: str) -> Callable[[int], None]:
    due = time.monotonic() + PROGRESS_SECONDS

    def report(done_bytes: int) -> None:
        nonlocal due
        # Or the page cache would hold a second copy. It also starts the disk's work early.
        os.posix_fadvise(fd, 0, done_bytes, os.POSIX_FADV_DONTNEED)
        if time.monotonic() >= due:
            due = time.monotonic() + PROGRESS_SECONDS
            log.info("%s: %d%s MiB", activity, done_bytes // MIB, total)

    return report
