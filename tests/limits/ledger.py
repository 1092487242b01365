"""Values that prove whose they are, and a record of which of them a reader may still see.

A value is one record, or several after appends. A record is `key version size|` and then
`size` bytes that follow from those three, so a torn or misplaced byte cannot pass.
"""

import random
import threading
import zlib
from contextlib import contextmanager

NOISE = random.Random(0).randbytes(2**20)


def flags_of(key):
    return zlib.crc32(key)


def record(key, version, size):
    header = b"%s %d %d|" % (key, version, size)
    start = zlib.crc32(header) % (len(NOISE) - size)
    return header + NOISE[start : start + size]


def versions_in(key, value):
    versions = []
    while value:
        owner, version, size = value[: value.index(b"|")].split()
        assert owner == key, "another key's value"
        whole = record(key, int(version), int(size))
        assert value.startswith(whole), f"a torn value of {key}"
        versions.append(int(version))
        value = value[len(whole) :]
    return versions


class Ledger:
    """Any client may write any key, but one at a time, so that a key's versions have an order."""

    def __init__(self, keys):
        self._turns = {key: threading.Lock() for key in keys}
        self._sent = dict.fromkeys(keys, 0)
        self._settled = dict.fromkeys(keys, 0)
        self._oldest = dict.fromkeys(keys, 1)
        self._flushed = dict.fromkeys(keys, 0)

    @contextmanager
    def writing(self, key):
        """Yield the next version. It is `acknowledge`d only if the server took it."""
        with self._turns[key]:
            self._sent[key] += 1
            yield self._sent[key]
            self._settled[key] = self._sent[key]

    def acknowledge(self, key, version):
        self._oldest[key] = version

    @contextmanager
    def flushing(self):
        doomed = self._settled.copy()
        yield
        self._flushed = doomed

    def oldest_allowed(self, key):
        """To be noted before a read is sent."""
        return max(self._oldest[key], self._flushed[key] + 1)

    def check(self, key, oldest_allowed, flags, value):
        versions = versions_in(key, value)
        assert flags == flags_of(key)
        assert versions == sorted(set(versions))
        assert oldest_allowed <= versions[-1] <= self._sent[key], f"a stale value of {key}"
