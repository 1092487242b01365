"""A server with a full cache, put under strain while a bystander goes on using it."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from support import process
from support.wire import Wire

MEMORY_MIB = 64
HEADROOM_MIB = 64
# What an allocator may keep of the buffers that it was given back.
RESIDUE_MIB = 12
# Far above the real figure, so that only starvation fails on a busy machine.
PATIENCE_SECONDS = 5

LARGE_VALUE = bytes(range(250)) * 2000


class Bystander:
    """Sets and gets a small value until the `with` block ends, and must always be answered."""

    def __init__(self, wire):
        self._wire = wire
        self._done = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        self.rounds = 0

    def __enter__(self):
        self._result = self._thread.submit(self._work)
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.shutdown()
        self._result.result()

    def _work(self):
        while not (self.rounds and self._done.wait(0.005)):
            value = b"%d" % self.rounds
            self._wire.set("bystander", value)
            assert self._wire.get("bystander") == value
            self.rounds += 1


class Trial:
    def __init__(self, server, tls, clients):
        self.server = server
        self._tls = tls
        self._clients = clients
        self.control = clients.enter_context(Wire(server.address, tls=tls))

    def stat(self, name):
        return self.control.stat(name)

    def connect(self, **options):
        wire = Wire(self.server.address, **{"timeout": 60, "tls": self._tls} | options)
        # Or the kernel would take whole uploads, and hide the back-pressure from the client.
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 * 1024)
        return self._clients.enter_context(wire)

    def crowd(self, count, act, **options):
        """Connect `count` clients, run `act(wire, number)` in a thread each, return the futures."""
        wires = [self.connect(**options) for _ in range(count)]
        threads = self._clients.enter_context(ThreadPoolExecutor(count))
        for wire in wires:
            self._clients.callback(interrupt, wire)
        return [threads.submit(act, wire, number) for number, wire in enumerate(wires)]

    def settle(self):
        """Wait until the server has taken all that it is going to take from the clients."""

        def reading_has_stopped():
            before = self.stat("bytes_read")
            time.sleep(0.1)
            return self.stat("bytes_read") - before < 16 * 1024  # The bystander's share.

        process.wait_until(reading_has_stopped)


def interrupt(wire):
    with suppress(OSError):  # The server may have closed first.
        socket.socket.shutdown(wire.socket, socket.SHUT_RDWR)


def send_until_closed(wire, data):
    """Send, then never read: the server is free to close the connection at any point."""
    with suppress(OSError):
        wire.send(data)


@contextmanager
def trial(*args, tls=None, **popen_options):
    """Whatever the block's clients do, memory must stay bounded, and return once they have left.

    The cache starts full, with LARGE_VALUE under the key `large`.
    """
    with (
        process.launch("-m", MEMORY_MIB, *args, **popen_options) as server,
        Wire(server.address, timeout=PATIENCE_SECONDS, tls=tls) as wire,
    ):
        for number in range(150):
            wire.set(f"filler:{number}", LARGE_VALUE)
        wire.set("large", LARGE_VALUE)
        resident_before = server.resident_mib()

        with Bystander(wire), ExitStack() as clients:
            yield Trial(server, tls, clients)

        process.wait_until(lambda: wire.stat("curr_connections") == 1)
        process.wait_until(lambda: wire.stat("buffer_bytes") == 0)
        assert server.resident_mib(peak=True) <= MEMORY_MIB + HEADROOM_MIB
        process.wait_until(lambda: server.resident_mib() <= resident_before + RESIDUE_MIB)
        wire.set("large", LARGE_VALUE)
        assert wire.get("large") == LARGE_VALUE
