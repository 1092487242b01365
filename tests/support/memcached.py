"""A real memcached, to compare with."""

import getpass
import os
from contextlib import contextmanager

from support.process import Process, free_port, program

CHOSEN_BINARY = os.environ.get("MEMGLASS_TEST_MEMCACHED")
# The release that memglass follows. Where another answers differently, this one is right.
PROTOCOL_LEVEL = "1.6.45"


@contextmanager
def running(*flags):
    host, port = "127.0.0.1", free_port()
    binary = CHOSEN_BINARY or program("memcached")
    command = [binary, "-l", host, "-p", port, "-U", 0, "-u", getpass.getuser(), *flags]
    with Process(command) as process:
        process.wait_for_listener((host, port))
        yield process
