"""Giving up root (`-u`), locking memory (`-k`) and allowing core dumps (`-r`)."""

import os
import pwd
import resource
from collections.abc import Callable
from contextlib import suppress

from memglass.errors import ConfigError, trying_to
from memglass.process.console import log

UNLIMITED = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)

# From Linux's headers. On fault: the cache reserves far more address space than it touches.
MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT = 1, 2, 4
PR_SET_DUMPABLE = 4


def become(user: str) -> None:
    """Take a user's ids for good, with no supplementary groups. Only root can, or need to."""
    if os.geteuid() != 0:
        return
    uid, gid = ids_of(user)
    if uid == 0:
        return
    with trying_to(f"become the user {user}"):
        os.setgroups([])
        os.setgid(gid)
        os.setuid(uid)


def ids_of(user: str) -> tuple[int, int]:
    with suppress(KeyError):
        entry = pwd.getpwnam(user)
        return entry.pw_uid, entry.pw_gid
    if not (user.isdecimal() and int(user) < 2**32 - 1):
        raise ConfigError(f"run_as (-u): there is no user {user!r}")
    with suppress(KeyError):
        return int(user), pwd.getpwuid(int(user)).pw_gid
    # Containers often run under a number that has no name.
    return int(user), int(user)


def raise_limit(limit: int) -> None:
    """As far as this user may."""
    try:
        resource.setrlimit(limit, UNLIMITED)
    except (ValueError, OSError):
        _, hard = resource.getrlimit(limit)
        resource.setrlimit(limit, (hard, hard))


def prepare_core_dumps() -> Callable[[], None]:
    """Do the part that may need root, and return the part to do after giving it up."""
    import ctypes

    raise_limit(resource.RLIMIT_CORE)
    if resource.getrlimit(resource.RLIMIT_CORE)[0] == 0:
        log.warning("-r has no effect: the hard limit on core dumps is 0")

    def allow() -> None:
        # Linux stops a process from dumping core once it has changed user.
        if prctl := getattr(ctypes.CDLL(None), "prctl", None):
            prctl(PR_SET_DUMPABLE, ctypes.c_ulong(1))

    return allow


def prepare_memory_lock() -> Callable[[], None]:
    """Do the part that may need root, and return the part to do after giving it up."""
    import ctypes

    raise_limit(resource.RLIMIT_MEMLOCK)

    def lock() -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        if os.geteuid() != 0 and resource.getrlimit(resource.RLIMIT_MEMLOCK) != UNLIMITED:
            # Under a limit, the lock could succeed now and make an allocation fail later.
            log.warning("-k has no effect: it needs `ulimit -l unlimited`")
        elif libc.mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0:
            log.warning("-k has no effect: mlockall: %s", os.strerror(ctypes.get_errno()))

    return lock
