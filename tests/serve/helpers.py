"""Running the `memglass` command to its end, and sending writes in bulk."""

import os
import resource
import subprocess
import sys
import tomllib
from pathlib import Path

COMMAND = [sys.executable, "-m", "memglass"]
EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*args, env=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, args)],
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=30,
        **options,
    )


def refusal(*args, **options):
    """The one line with which the server declines to start."""
    result = run("-p", "0", *args, **options)
    assert result.returncode > 0
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    assert line.startswith("memglass: error: ")
    return line


def printed_config(*args, **options):
    result = run("config", *args, **options)
    assert result.returncode == 0, result.stderr
    return tomllib.loads(result.stdout)


def limit(kind, soft, hard=None):
    """A `preexec_fn` that sets one resource limit."""
    return lambda: resource.setrlimit(kind, (soft, hard or resource.getrlimit(kind)[1]))


def write_many(wire, count, value=b"v", prefix=b"key"):
    """Store `count` keys, pipelined, and return once the server has dealt with all of them."""
    for start in range(0, count, 5000):
        wire.send(
            b"".join(
                b"set %s:%d 0 0 %d noreply\r\n%s\r\n" % (prefix, number, len(value), value)
                for number in range(start, min(start + 5000, count))
            )
        )
    assert wire.ask("mn") == "MN"
