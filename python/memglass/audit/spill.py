"""The file in which events wait when they do not fit their queue."""

import logging
import os
import tempfile

from memglass import _core, machine
from memglass.config.model import MIN_QUEUE_SIZE, Config, Feed
from memglass.config.values import GIB, MIB, Size
from memglass.errors import cause

log = logging.getLogger("memglass")

DEFAULT_ON_DISK = Size(GIB)
DEFAULT_IN_MEMORY = Size(64 * MIB)


def start_spill(core: _core.Core, config: Config) -> list[os.stat_result]:
    """Return the file, if any. A directory that cannot be written is no reason not to serve."""
    feeds: list[Feed] = [config.audit, *config.plugins] if config.audit.log else [*config.plugins]
    if config.spill_size == 0 or not any(feed.overflow == "wait" for feed in feeds):
        return []
    try:
        # It has mode 0600 and no name, so nothing is left of it even after a crash.
        with tempfile.TemporaryFile(dir=config.spill_dir, prefix="memglass-spill-") as file:
            if not _core.is_in_memory(file.fileno()):
                size = config.spill_size or DEFAULT_ON_DISK
            elif not (size := size_in_memory(config, feeds)):
                return []
            core.spill_to(file.fileno(), size)
            return [os.fstat(file.fileno())]
    except OSError as error:
        log.warning(
            "cannot write to spill_dir %s: %s; events that do not fit a queue will be dropped",
            *(config.spill_dir, cause(error)),
        )
        return []


def size_in_memory(config: Config, feeds: list[Feed]) -> Size:
    """As much as cannot get the process killed, or 0. The operator is told."""
    queues = sum(feed.queue_size for feed in feeds)
    spare = machine.memory_limit() - config.memory - machine.MEMORY_OVERHEAD - queues
    # In a burst, each queue may also grow by as much as the file has room for.
    share = spare // (len(feeds) + 1) // MIN_QUEUE_SIZE * MIN_QUEUE_SIZE
    size = Size(max(min(config.spill_size or DEFAULT_IN_MEMORY, share), 0))
    log.warning(
        "spill_dir %s is in memory (tmpfs or ramfs), so %s; set it to a directory on a disk",
        config.spill_dir,
        f"events that wait there may take {size} besides -m, and any more will be dropped"
        if size
        else "with none to spare, events that do not fit a queue will be dropped",
    )
    return size
