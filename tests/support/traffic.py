"""Random valid requests on a few keys, in all three protocols.

The requests keep clear of the differences that docs/compatibility.md lists, which have tests
of their own.
"""

import base64
import random
import time
from collections.abc import Callable
from typing import NamedTuple

from support import binary
from support.binary import Op

PLAIN_KEYS = ["a", "b", "user:1001", "男", "k" * 250]
BINARY_KEYS = [b"a b\r\n", b"\0\xff"]
# Above any token that either server hands out, so both order it alike.
CHOSEN_CAS_BASE = 2**56


class Request(NamedTuple):
    protocol: str
    key: str | bytes
    # Takes the CAS tokens that this server has shown for the key, oldest first.
    encode: Callable[[list[int]], bytes]
    is_arithmetic: bool = False


class Traffic:
    def __init__(self, seed, *, suit_older_memcached):
        """memcached 1.6.18 lacks some meta flags, and may misread a counter of 2^63 or more."""
        self.random = random.Random(seed)
        self.suit_older_memcached = suit_older_memcached
        self.chosen_cas = CHOSEN_CAS_BASE
        # Far apart, so that no comparison of two TTLs turns on a second's drift.
        self.lifetimes = [0, 0, 1000, 5000, int(time.time()) + 9000]

    def one_of(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def lifetime(self):
        return self.one_of(*self.lifetimes)

    def exptime(self, past=-1):
        return self.one_of(past, 2_592_001) if self.chance(0.1) else self.lifetime()

    def client_flags(self):
        return self.one_of(0, 1, 2**31, 2**32 - 1)

    def number(self):
        huge = [] if self.suit_older_memcached else [2**63, 2**64 - 1]
        return self.one_of(0, 1, 1, 9, 99, self.random.randrange(10_000), *huge)

    def value(self):
        if self.chance(0.6):
            return b"%d" % self.number()
        size = self.one_of(0, 0, 1, 30, 300, self.random.randrange(40_000))
        # The mark keeps noise from reading as a number, alone or behind one.
        return (b"#" + self.random.randbytes(size))[:size]

    def token(self):
        """Picks the latest token, the one before it, or one that no item has had."""
        index = self.one_of(-1, -1, -1, -2, None)
        return lambda seen: seen[index] if index and len(seen) >= -index else 2**63

    def line(self, protocol, key, words, data=None, is_arithmetic=False):
        """`{cas}` in a word stands for a token."""
        token = self.token()
        ending = b"\r\n" if data is None else b"\r\n%s\r\n" % data
        line = " ".join(map(str, words))
        return Request(
            protocol,
            key,
            lambda seen: line.format(cas=token(seen)).encode() + ending,
            is_arithmetic,
        )

    def text(self):
        key = self.one_of(*PLAIN_KEYS)
        noreply = ["noreply"] if self.chance(0.15) else []
        if self.chance(0.01):
            return self.line("text", key, ["flush_all", *noreply])
        match self.one_of("store", "store", "store", "get", "gets", "count", "touch", "delete"):
            case "store":
                command = self.one_of("set", "add", "replace", "append", "prepend", "cas")
                value = self.value()
                words = [command, key, self.client_flags(), self.exptime(), len(value)]
                cas = ["{cas}"] if command == "cas" else []
                return self.line("text", key, words + cas + noreply, value)
            case "get":
                command = self.one_of("get", f"gat {self.lifetime()}")
                keys = self.random.choices(PLAIN_KEYS, k=self.random.randint(1, 5))
                return self.line("text", key, [command, *keys])
            case "gets":
                return self.line("text", key, [self.one_of("gets", f"gats {self.exptime()}"), key])
            case "count":
                words = [self.one_of("incr", "decr"), key, self.number(), *noreply]
                return self.line("text", key, words, is_arithmetic=True)
            case "touch":
                return self.line("text", key, ["touch", key, self.exptime(), *noreply])
            case "delete":
                return self.line("text", key, ["delete", key, *noreply])

    def meta(self):
        command = self.one_of("mg", "mg", "mg", "ms", "ms", "ms", "md", "ma")
        self.chosen_cas += 1
        opaque, ttl = f"O{self.random.randrange(1000)}", f"T{self.lifetime()}"
        create, new_cas = f"N{self.lifetime()}", f"E{self.chosen_cas}"
        recache = f"R{self.one_of(500, 3000, 7000, 20_000)}"
        flags, compare = f"F{self.client_flags()}", "C{cas}"
        # Flags that every 1.6 release treats alike, then the newer ones.
        older, newer = {
            "mg": (
                [*"cfhqstuv", "Phint", ttl, create, recache],
                ["k", opaque, compare, new_cas],
            ),
            "ms": (
                [*"ckqI", opaque, ttl, flags, compare, f"M{self.one_of(*'SERAP')}"],
                ["s", create, new_cas],
            ),
            "md": ([*"kqI", opaque, ttl, compare], ["x", flags, new_cas]),
            "ma": (
                [*"cktv", opaque, ttl, create, compare, f"M{self.one_of(*'I+D-')}"],
                ["q", new_cas],
            ),
        }[command]
        if command == "ma":
            older += [f"D{self.number()}", f"J{self.number()}"]
        offered = older if self.suit_older_memcached else older + newer
        chosen = self.random.sample(offered, self.random.randint(0, min(8, len(offered))))

        key = written_key = self.one_of(*PLAIN_KEYS)
        if command != "ma" and self.chance(0.15):
            key = self.one_of(*BINARY_KEYS)
            written_key = base64.b64encode(key).decode()
            chosen = ["b", *(flag for flag in chosen if (command, flag) != ("mg", "k"))]
        if command == "ms":
            value = self.value()
            return self.line("meta", key, [command, written_key, len(value), *chosen], value)
        return self.line("meta", key, [command, written_key, *chosen], None, command == "ma")

    def binary(self):
        name = self.one_of(
            *("SET", "SET", "ADD", "REPLACE", "APPEND", "PREPEND", "INCREMENT", "DECREMENT"),
            *("GET", "GETK", "GAT", "GATK", "TOUCH", "DELETE"),
        )
        name = "FLUSH" if self.chance(0.01) else name
        op = Op[name + "Q"] if name != "TOUCH" and self.chance(0.3) else Op[name]
        is_arithmetic = name in ("INCREMENT", "DECREMENT")
        key = self.one_of(*PLAIN_KEYS, *([] if is_arithmetic else BINARY_KEYS))
        exptime = self.exptime(past=1_000_000_000)

        if name in ("SET", "ADD", "REPLACE"):
            packet = binary.store(op, key, self.value(), flags=self.client_flags(), exptime=exptime)
        elif name in ("APPEND", "PREPEND"):
            packet = binary.request(op, key, self.value())
        elif is_arithmetic:
            exptime = self.one_of(self.lifetime(), binary.DO_NOT_CREATE)
            packet = binary.arithmetic(
                op, key, self.number(), initial=self.number(), exptime=exptime
            )
        elif name in ("GAT", "GATK", "TOUCH"):
            packet = binary.timed(op, key, exptime)
        else:
            packet = binary.request(op, "" if name == "FLUSH" else key)

        takes_cas = not name.startswith(("G", "TOUCH", "FLUSH")) and self.chance(0.3)
        token = self.token() if takes_cas else lambda _: 0
        header, body = packet[: binary.HEADER.size], packet[binary.HEADER.size :]
        fields, opaque = binary.HEADER.unpack(header)[:-2], self.random.getrandbits(32)
        return Request(
            "binary",
            key,
            lambda seen: binary.HEADER.pack(*fields, opaque, token(seen)) + body,
            is_arithmetic,
        )
