"""Taking a launched server through a live restart, or halfway."""

import os
import re
import signal
from pathlib import Path

from support.process import wait_until

RESTARTED = "restarted as memglass"
WARMED = "warming from the previous process (?:is|was|failed)"


def count(server, pattern):
    return len(re.findall(pattern, server.log))


def after_signal(server, pattern):
    """Send SIGUSR2, and return once the log has one more match."""
    before = count(server, pattern)
    server.popen.send_signal(signal.SIGUSR2)
    server.wait_for(lambda: count(server, pattern) > before)


def restart(server):
    """Return once every item has arrived."""
    after_signal(server, WARMED)


def refused_restart(server):
    """The reason that the log gives."""
    after_signal(server, "SIGUSR2 changed nothing")
    return re.findall("SIGUSR2 changed nothing: (.*)", server.log)[-1]


def child_of(server, name):
    """The id of the server's child with this name, if it has one that has not ended."""
    for child in Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split():
        if re.search(rf"\({name}\) [^Z]", status_of(child)):
            return int(child)
    return None


def status_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return ""


def wait_for_end(pid):
    wait_until(lambda: not re.search(r"\) [^Z]", status_of(pid)))


class Gate:
    """Holds a new program in its start, after the trial, while the child serves."""

    PLUGIN = """
import os, pathlib, time

class Gate:
    def __init__(self):
        if pathlib.Path("/proc/self/comm").read_text() == "memglass\\n":
            while os.path.exists(os.environ["GATE"]):
                time.sleep(0.005)

    def on_events(self, events):
        pass
"""

    def __init__(self, directory):
        (directory / "gate.py").write_text(self.PLUGIN)
        self._file = directory / "gate"
        self.flags = ("--plugin", "gate:Gate")
        self.options = {"env": {"GATE": str(self._file)}, "cwd": directory}

    def restart_halfway(self, server):
        """Return the id of the child."""
        self._file.touch()
        os.kill(server.pid, signal.SIGUSR2)
        return server.wait_for(lambda: child_of(server, "memglass-old"))

    def open(self):
        self._file.unlink()
