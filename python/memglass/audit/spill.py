"""The file in which events wait when they do not fit their queue."""

import logging
import os
import tempfile

from memglass import _core
from memglass.config.model import Config, Feed
from memglass.errors import cause

log = logging.getLogger("memglass")


def start_spill(core: _core.Core, config: Config) -> list[os.stat_result]:
    """Return the file, if any. A directory that cannot be written is no reason not to serve."""
    feeds: list[Feed] = [config.audit, *config.plugins] if config.audit.log else [*config.plugins]
    if not (config.spill_size and any(feed.overflow == "wait" for feed in feeds)):
        return []
    try:
        # It has mode 0600 and no name, so nothing is left of it even after a crash.
        with tempfile.TemporaryFile(dir=config.spill_dir, prefix="memglass-spill-") as file:
            core.spill_to(file.fileno(), config.spill_size)
            return [os.fstat(file.fileno())]
    except OSError as error:
        log.warning(
            "cannot write to spill_dir %s: %s; events that do not fit a queue will be dropped",
            *(config.spill_dir, cause(error)),
        )
        return []
