"""Packets of the binary protocol, sent over a Wire.

reply = binary.ask(wire, binary.store(Op.SET, "key", "value"))
assert reply.status == Status.OK
"""

import struct
from enum import IntEnum
from typing import NamedTuple

from support.wire import as_bytes

# Magic, opcode, key length, extras length, data type, status, body length, opaque, CAS.
HEADER = struct.Struct(">BBHBBHIIQ")
DO_NOT_CREATE = 0xFFFF_FFFF

Op = IntEnum(
    "Op",
    """GET SET ADD REPLACE DELETE INCREMENT DECREMENT QUIT FLUSH GETQ NOOP VERSION GETK GETKQ
    APPEND PREPEND STAT SETQ ADDQ REPLACEQ DELETEQ INCREMENTQ DECREMENTQ QUITQ FLUSHQ APPENDQ
    PREPENDQ VERBOSITY TOUCH GAT GATQ UNASSIGNED SASL_LIST SASL_AUTH SASL_STEP GATK GATKQ""",
    start=0,
)


class Status(IntEnum):
    OK = 0x00
    NOT_FOUND = 0x01
    EXISTS = 0x02
    TOO_LARGE = 0x03
    INVALID = 0x04
    NOT_STORED = 0x05
    NON_NUMERIC = 0x06
    AUTH_ERROR = 0x20
    UNKNOWN_COMMAND = 0x81
    NO_MEMORY = 0x82


class Reply(NamedTuple):
    op: int
    status: Status
    extras: bytes
    key: bytes
    value: bytes
    opaque: int
    cas: int


def request(op, key=b"", value=b"", *, extras=b"", opaque=0, cas=0):
    key = as_bytes(key)
    body = extras + key + as_bytes(value)
    return HEADER.pack(0x80, op, len(key), len(extras), 0, 0, len(body), opaque, cas) + body


def store(op, key, value, *, flags=0, exptime=0, **header):
    """Set, Add or Replace. Append and Prepend have no extras, and use `request`."""
    return request(op, key, value, extras=struct.pack(">II", flags, exptime), **header)


def arithmetic(op, key, delta=1, *, initial=0, exptime=DO_NOT_CREATE, **header):
    return request(op, key, extras=struct.pack(">QQI", delta, initial, exptime), **header)


def timed(op, key, exptime, **header):
    """Touch, GAT, or with an empty key a delayed Flush."""
    return request(op, key, extras=struct.pack(">I", exptime), **header)


def login(user, password):
    credentials = b"\0%s\0%s" % (as_bytes(user), as_bytes(password))
    return request(Op.SASL_AUTH, "PLAIN", credentials)


def read(wire):
    magic, op, key_size, extras_size, data_type, status, size, opaque, cas = HEADER.unpack(
        wire.read(HEADER.size)
    )
    assert (magic, data_type) == (0x81, 0)
    extras, key = wire.read(extras_size), wire.read(key_size)
    value = wire.read(size - extras_size - key_size)
    return Reply(op, Status(status), extras, key, value, opaque, cas)


def ask(wire, packet):
    wire.send(packet)
    return read(wire)


def exchange(wire, *packets):
    """Every reply to the packets, however many of them are quiet."""
    wire.send(b"".join(packets) + request(Op.NOOP))
    replies = []
    while (reply := read(wire)).op != Op.NOOP:
        replies.append(reply)
    return replies
