"""The `memglass` command, run to its end."""

import os
import subprocess
import sys


def run(*args, env=None):
    return subprocess.run(
        [sys.executable, "-m", "memglass", *map(str, args)],
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=30,
    )


def refusal(*args):
    """The one line with which a server declines to start."""
    result = run("-p", 0, *args)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    return line
