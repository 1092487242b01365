"""Whether the machine has the descriptors and the memory that the settings ask for."""

import logging
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memglass.config.model import Config
from memglass.config.values import MIB

log = logging.getLogger("memglass")

# For listeners, scrapers, plugins' files, and accepting a client in order to refuse it.
SPARE_DESCRIPTORS = 128
DESCRIPTORS_PER_THREAD = 4
# The interpreter, and connection buffers at their fullest.
MEMORY_OVERHEAD = 64 * MIB


def fit_descriptors(config: Config) -> None:
    needed = config.max_connections + config.threads * DESCRIPTORS_PER_THREAD + SPARE_DESCRIPTORS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if allowed < needed:
        log.warning(
            "-c %d needs %d file descriptors, but the hard limit (ulimit -Hn) is %d, "
            "so fewer clients may fit",
            *(config.max_connections, needed, hard),
        )


def check_memory(config: Config, root: Path = Path("/")) -> None:
    limit = memory_limit(root)
    if config.memory + MEMORY_OVERHEAD > limit:
        log.warning(
            "-m %s and up to %d MiB of overhead exceed the %d MiB of memory that %s; "
            "the process may be killed as the cache fills",
            config.memory,
            MEMORY_OVERHEAD // MIB,
            limit // MIB,
            "this machine has" if limit == physical_memory() else "this cgroup allows",
        )


def memory_limit(root: Path = Path("/")) -> int:
    return min([physical_memory(), *cgroup_limits(root)])


def physical_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's cgroup and of those above it, in version 1 or 2."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, name = membership.split(":", 2)
        if not controllers:
            mount, file = "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            # A container sees only some levels, and `max` is no limit.
            with suppress(OSError, ValueError):
                yield int((root / mount / level / file).read_text())
