"""A forked child inherits a server's descriptors but not its threads, so it must let go of them.

Otherwise a `multiprocessing` worker would keep the ports open, the clients connected and the
snapshot locked after the server has stopped.
"""

import atexit
import os
import select
import socket
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

from memglass.sockets import Address

# A child lets go as soon as it first runs. Only one forked from C code would take this long.
RELEASE_SECONDS = 2


class ForkGuard:
    """From construction to `close`, every forked child gives up what the server holds."""

    def __init__(self, in_child: Callable[[], None]) -> None:
        self.addresses: list[Address] = []  # Covers the listener, and each client it accepted.
        self.files: list[os.stat_result] = []
        self._in_child = in_child
        # Each child holds the writing end until it has let go of the rest.
        self._released, self._held = os.pipe()
        guards.add(self)

    def wait_for_children(self) -> None:
        """A child that was forked a moment ago may not have run yet."""
        replace_with_null(self._held)
        ends = select.poll()
        ends.register(self._released, select.POLLIN)
        ends.poll(RELEASE_SECONDS * 1000)

    def close(self) -> None:
        guards.discard(self)
        os.close(self._released)
        os.close(self._held)

    def release_in_child(self) -> None:
        self._in_child()
        # Found by address, since the core's own list could be locked by a thread that is gone.
        for entry in list(Path("/proc/self/fd").iterdir()):
            with suppress(OSError):  # The listing's own descriptor is closed by now.
                if self._covers(fd := int(entry.name)):
                    replace_with_null(fd)
        self.close()

    def _covers(self, fd: int) -> bool:
        status = os.fstat(fd)
        if not stat.S_ISSOCK(status.st_mode):
            return any(os.path.samestat(status, file) for file in self.files)
        local = local_address(fd)
        return local is not None and any(covers(bound, local) for bound in self.addresses)


@contextmanager
def calling_at_exit(function: Callable[[], object]) -> Iterator[None]:
    """Have `function` called, perhaps twice, if the process ends before the block does."""
    with ExitStack() as registered:
        atexit.register(function)
        registered.callback(atexit.unregister, function)
        # A forked `multiprocessing` worker runs that module's finalizers, and never `atexit`.
        if util := sys.modules.get("multiprocessing.util"):
            registered.callback(util.Finalize(None, function, exitpriority=-1).cancel)
        yield


def local_address(fd: int) -> Address | None:
    """Of a TCP or Unix stream socket."""
    # gevent does not patch this base class. SOCK_NONBLOCK keeps it from applying a default timeout,
    # which would change the blocking mode for the parent too.
    probe = socket.SocketType(type=socket.SOCK_NONBLOCK, fileno=fd)
    try:
        if probe.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) != socket.SOCK_STREAM:
            return None
        name = probe.getsockname()
        if probe.family in (socket.AF_INET, socket.AF_INET6):
            return name[0], name[1]
        return name if isinstance(name, str) else None
    finally:
        probe.detach()


def covers(bound: Address, local: Address) -> bool:
    if isinstance(bound, str) or isinstance(local, str) or bound[1] != local[1]:
        return bound == local
    host, local_host = ip_address(bound[0]), ip_address(local[0])
    return host == local_host or (host.is_unspecified and host.version == local_host.version)


def replace_with_null(fd: int) -> None:
    """Close the file but keep its number taken, so that its owner cannot close another by it."""
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, fd, inheritable=False)
    os.close(null)


def release_all() -> None:
    for guard in list(guards):
        guard.release_in_child()


guards: set[ForkGuard] = set()
os.register_at_fork(after_in_child=release_all)
