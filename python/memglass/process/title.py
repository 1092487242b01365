"""The name that `ps`, `pidof` and `pgrep` know the process by, which would be Python's."""

import os
import sys
from contextlib import suppress
from pathlib import Path

# Of the fields of /proc/self/stat that follow the name: where the command line lies in memory.
COMMAND_LINE_BOUNDS = slice(45, 47)


def set_title(name: str) -> None:
    """`pgrep` goes by the kernel's name for the process, and `pidof` by its first argument."""
    # A sandbox may keep /proc from us, which is no reason not to run.
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)
        fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
        start, end = map(int, fields[COMMAND_LINE_BOUNDS])
        line = b"\0".join(map(os.fsencode, [name, *sys.argv[1:]]))
        # Python has its own copy of the arguments, and the interpreter's name makes room for ours.
        if len(line) < end - start:
            with Path("/proc/self/mem").open("r+b", buffering=0) as memory:
                os.pwrite(memory.fileno(), line.ljust(end - start, b"\0"), start)
