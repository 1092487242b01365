"""memglass and other programs as child processes, on loopback."""

import atexit
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from support.wire import Wire


def wait_until(condition, timeout=20):
    """Poll until `condition()` is true, and return its value."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(pause)
        pause = min(pause * 1.1, 0.1)
    return result


def free_port():
    """For a program that cannot pick its own, must come back on the same one, or must be gone.

    The port stays bound, so the kernel gives it to no other test. Nothing listens on it, so
    connections are refused, and any server that sets SO_REUSEADDR can still take it.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    atexit.register(reservation.close)
    return reservation.getsockname()[1]


def unavailable(reason):
    """Skip the test on a user's machine. CI installs everything, so there it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    """The path of an outside program. Debian keeps some of them off a user's PATH."""
    search = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/share/memcached/scripts"])
    return shutil.which(name, path=search) or unavailable(f"{name} is not installed")


class Process:
    """A child process, killed on leaving the `with` block if it is still running."""

    def __init__(self, command, env=None, **popen_options):
        # A file, since a pipe that nobody reads would block the child once it is full.
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            **popen_options,
        )
        self.pid = self.popen.pid
        self.address = None
        self.addresses = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        self._output.close()

    @property
    def log(self):
        """Standard output and standard error so far."""
        return Path(self._output.name).read_text(errors="replace")

    def wait_for(self, condition):
        """As `wait_until`, but fails at once, with the log, if the process ends first."""

        def met():
            running = self.popen.poll() is None
            result = condition()
            assert result or running, f"exited with {self.popen.returncode}:\n{self.log}"
            return result

        return wait_until(met)

    def wait_for_log(self, pattern):
        return self.wait_for(lambda: re.search(pattern, self.log))

    def wait_for_listener(self, address):
        def accepts():
            try:
                Wire(address).close()
            except (ConnectionRefusedError, FileNotFoundError):
                return False
            return True

        self.wait_for(accepts)
        self.address, self.addresses = address, [address]

    def stop(self, signal_number=signal.SIGTERM):
        """Send the signal, and return the exit status."""
        self.popen.send_signal(signal_number)
        return self.popen.wait(30)

    def cpu_seconds(self):
        after_the_name = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = map(int, after_the_name[11:13])
        return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")

    def resident_mib(self, peak=False):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[1]) / 1024


def launch(*args, env=None, **popen_options):
    """Run `memglass -p 0 ARGS` until it is listening; `env` adds to the environment."""
    process = Process([sys.executable, "-m", "memglass", "-p", "0", *args], env, **popen_options)
    try:
        listeners = process.wait_for_log(r"listening on (.*)\n")[1]
    except BaseException:
        process.__exit__()
        raise
    process.addresses = [
        path or (ipv6 or ipv4, int(port))
        for ipv6, ipv4, port, path in re.findall(
            r"(?:\[([\da-f:]+)\]|(\d+\.\d+\.\d+\.\d+)):(\d+)|(/[^\s,;]+)", listeners
        )
    ]
    process.address = process.addresses[0]
    return process
