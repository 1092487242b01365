"""A server with a full cache, put under strain while a bystander goes on using it.

`pytest -s` shows each trial's resident memory and the bystander's longest wait.
"""

import resource
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from limits.bystander import Bystander, admit
from support import process
from support.wire import Wire

MEMORY_MIB = 64
HEADROOM_MIB = 64
# What an allocator may keep of the buffers that it was given back.
RESIDUE_MIB = 12
# With loopback's own segments of 64 KiB, the kernel takes megabytes of each client's replies
# before the server has to hold any.
ETHERNET_SEGMENT = 1460
# A stall timeout that tests can wait for, and that a client on a busy machine does not run into.
STALL_SECONDS = 2

LARGE_VALUE = bytes(range(250)) * 2000


class Trial:
    def __init__(self, server, control, tls, clients):
        self.server = server
        self.control = control
        self._tls = tls
        self._clients = clients

    def stat(self, name):
        return self.control.stat(name)

    def connect(self, **options):
        """A new client, which has not logged in."""
        wire = Wire(self.server.address, **{"timeout": 60, "tls": self._tls} | options)
        # Or the kernel would take whole uploads, and hide the back-pressure from the client.
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 * 1024)
        return self._clients.enter_context(wire)

    def never_read(self, count, requests, **options):
        """Connect `count` clients, which send the requests and leave the replies unread."""
        for _ in range(count):
            self.connect(**options).send(requests)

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


def make_room_for_a_crowd():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))


@contextmanager
def trial(*args, stall_timeout=60, ca_file=None, login=None, **popen_options):
    """Whatever the block's clients do, memory must stay bounded, and return once they have left.

    The cache starts full, with LARGE_VALUE under the key `large`.
    """
    make_room_for_a_crowd()
    args = ("-m", MEMORY_MIB, "-o", f"stall_timeout={stall_timeout}", *args)
    tls = ssl.create_default_context(cafile=ca_file) if ca_file else None
    with (
        process.launch(*args, **popen_options) as server,
        admit(server.address, ca_file, login, timeout=60) as control,
    ):
        for number in range(150):
            control.set(f"filler:{number}", LARGE_VALUE)
        control.set("large", LARGE_VALUE)
        before = server.resident_mib()

        with (
            Bystander(address=server.address, ca_file=ca_file, login=login) as bystander,
            ExitStack() as clients,
        ):
            yield Trial(server, control, tls, clients)

        process.wait_until(lambda: control.stat("curr_connections") == 1)
        process.wait_until(lambda: control.stat("buffer_bytes") == 0)
        peak = server.resident_mib(peak=True)
        assert peak <= MEMORY_MIB + HEADROOM_MIB
        process.wait_until(lambda: server.resident_mib() <= before + RESIDUE_MIB)
        print(
            f" resident {before:.0f}, peak {peak:.0f}, then {server.resident_mib():.0f} MiB;"
            f" longest wait {bystander.worst_wait_seconds * 1000:.0f} ms"
        )
        control.set("large", LARGE_VALUE)
        assert control.get("large") == LARGE_VALUE
