"""A well-behaved client, which sets and gets a small value and notes its longest wait.

It is a process of its own, or it would be timing the queue for the test's interpreter lock.
"""

import json
import select
import ssl
import subprocess
import sys
import time
from pathlib import Path

from support.wire import Wire

# Far above the real figure, so that only starvation fails on a busy machine.
PATIENCE_SECONDS = 10


def admit(address, ca_file=None, login=None, timeout=PATIENCE_SECONDS):
    """A connection that is ready for commands."""
    tls = ssl.create_default_context(cafile=ca_file) if ca_file else None
    wire = Wire(tuple(address), timeout=timeout, tls=tls)
    if login:
        wire.set("login", login)
    return wire


class Bystander:
    """Works until the `with` block ends, and must always be answered. Takes `admit`'s arguments."""

    def __init__(self, **access):
        self._command = [sys.executable, "-m", "limits.bystander", json.dumps(access, default=str)]
        self.worst_wait_seconds = None

    def __enter__(self):
        self._child = subprocess.Popen(
            self._command,
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._child.stdout.readline() == b"ready\n"
        return self

    def __exit__(self, *_):
        report, _ = self._child.communicate()
        assert self._child.returncode == 0, "the bystander was not served"
        self.worst_wait_seconds = float(report)


def timed_round(wire, value):
    started = time.perf_counter()
    wire.set("bystander", value)
    stored = time.perf_counter()
    assert wire.get("bystander") == value
    return max(stored - started, time.perf_counter() - stored)


def work_until_input_closes(access):
    with admit(**access) as wire:
        waits = [timed_round(wire, b"first")]
        print("ready", flush=True)
        while not select.select([sys.stdin], [], [], 0.05)[0]:
            waits.append(timed_round(wire, b"%d" % len(waits)))
    print(max(waits))


if __name__ == "__main__":
    work_until_input_closes(json.loads(sys.argv[1]))
