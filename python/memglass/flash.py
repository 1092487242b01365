"""Opening the files of the flash tier. The core reads and writes them."""

import errno
import fcntl
import logging
import os
import stat
from contextlib import ExitStack, suppress

from memglass import _core
from memglass.config.model import Flash
from memglass.config.values import MIB, FlashFile, Size
from memglass.errors import trying_to
from memglass.inheritance import Estate
from memglass.snapshot import try_to_lock

log = logging.getLogger("memglass")

# The version that follows does not matter: what another version has left is simply not used.
MAGIC = _core.FLASH_SIGNATURE[:8]
STAT_BLOCK_BYTES = 512


def open_files(flash: Flash, estate: Estate, closing: ExitStack) -> list[int]:
    """Each is locked, and has its size set aside on the disk."""
    fds = []
    for file in map(FlashFile.parse, flash.files):
        with trying_to(f"use {file.path} for flash"):
            fd = claim(file, estate, closing)
            # At once, since the core keeps its duplicate until the plugins have finished.
            closing.callback(fcntl.flock, fd, fcntl.LOCK_UN)
            os.ftruncate(fd, file.size)
            set_direct(fd, not flash.page_cache, file)
        estate.keep("flash", file.path, fd)
        fds.append(fd)
    return fds


def claim(file: FlashFile, estate: Estate, closing: ExitStack) -> int:
    """It takes nothing away from a file that a running server has passed on."""
    inherited = estate.claim("flash", file.path)
    fd = os.open(file.path, os.O_RDWR | os.O_CREAT, 0o600) if inherited is None else inherited
    closing.callback(os.close, fd)
    if inherited is None:
        require_ours(fd)
        if not try_to_lock(fd):
            raise OSError(errno.EBUSY, "another server is using it")
        # Under Kubernetes, the file may be another user's and writable by our group.
        with suppress(PermissionError):
            os.fchmod(fd, 0o600)
    set_aside(fd, file.size)
    return fd


def require_ours(fd: int) -> None:
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    if os.pread(fd, len(MAGIC), 0) not in (b"", MAGIC):
        advice = "remove it if it is memcached's, or give another path"
        raise OSError(errno.EEXIST, f"it is not a memglass flash file; {advice}")


def set_aside(fd: int, size: Size) -> None:
    """Take the room now, so that a disk that is too small is found at the start."""
    status, disk = os.fstat(fd), os.fstatvfs(fd)
    room = status.st_blocks * STAT_BLOCK_BYTES + disk.f_bavail * disk.f_frsize
    if status.st_size < size > room:
        raise OSError(errno.ENOSPC, f"it needs {size}, and the disk has room for {room // MIB}MiB")
    if status.st_size == 0:
        os.pwrite(fd, _core.FLASH_SIGNATURE, 0)
        os.fsync(fd)  # Or a loss of power could leave a file of zeros, which no start would take.
    if status.st_size < size:
        os.posix_fallocate(fd, 0, size)


def set_direct(fd: int, on: bool, file: FlashFile) -> None:
    """The page cache would count against a container's memory, and hold what is seldom read."""
    others = fcntl.fcntl(fd, fcntl.F_GETFL) & ~os.O_DIRECT
    try:
        fcntl.fcntl(fd, fcntl.F_SETFL, others | (os.O_DIRECT if on else 0))
    except OSError:
        log.info("%s has no direct I/O, so it goes through the page cache", file.path)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
