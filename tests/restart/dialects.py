"""The same few operations in each of the three protocols.

`encode` gives a request's bytes. `decode` reads its reply, as an Item or None for a get, a number
or None for an incr, and whether it was done for the others. It fails on any other reply.
"""

import struct
from typing import NamedTuple

from support import binary
from support.binary import Op, Status
from support.wire import Item


class Request(NamedTuple):
    op: str  # get, set, add, replace, append, cas, delete or incr
    key: bytes
    value: bytes = b""
    flags: int = 0
    cas: int = 0


class Text:
    def encode(self, request):
        op, key, value, flags, cas = request
        if op == "get":
            return b"gets absent %s absent\r\n" % key
        if op in ("delete", "incr"):
            return b"%s %s%s\r\n" % (op.encode(), key, b" 1" * (op == "incr"))
        token = b" %d" % cas if op == "cas" else b""
        return b"%s %s %d 0 %d%s\r\n%s\r\n" % (op.encode(), key, flags, len(value), token, value)

    def decode(self, wire, request):
        if request.op == "get":
            items = wire.items()
            assert items.keys() <= {request.key.decode()}
            return items.get(request.key.decode())
        line = wire.line()
        if request.op == "incr":
            return None if line == "NOT_FOUND" else int(line)
        assert line in ("STORED", "DELETED", "NOT_STORED", "EXISTS", "NOT_FOUND"), line
        return line in ("STORED", "DELETED")


class Meta:
    def encode(self, request):
        op, key, value, flags, cas = request
        if line := {"get": b"mg %s f c v", "delete": b"md %s", "incr": b"ma %s v"}.get(op):
            return line % key + b"\r\n"
        mode = {"set": b"MS", "add": b"ME", "replace": b"MR", "append": b"MA", "cas": b"C%d" % cas}
        return b"ms %s %d F%d %s\r\n%s\r\n" % (key, len(value), flags, mode[op], value)

    def decode(self, wire, request):
        code, *words = wire.line().split()
        if (request.op, code) == ("get", "VA"):
            size, flags, cas = words
            return Item(wire.block(int(size)), int(flags[1:]), int(cas[1:]))
        if (request.op, code) == ("incr", "VA"):
            return int(wire.block(int(words[0])))
        if (request.op, code) in (("get", "EN"), ("incr", "NF")):
            return None
        assert code in ("HD", "NS", "EX", "NF"), code
        return code == "HD"


class Binary:
    def encode(self, request):
        op, key, value, flags, cas = request
        if op == "incr":
            return binary.arithmetic(Op.INCREMENT, key)
        if op in ("get", "delete", "append"):
            return binary.request(Op[op.upper()], key, value)
        code = Op.SET if op == "cas" else Op[op.upper()]
        return binary.store(code, key, value, flags=flags, cas=cas)

    def decode(self, wire, request):
        reply = binary.read(wire)
        assert reply.status in (Status.OK, Status.NOT_FOUND, Status.EXISTS, Status.NOT_STORED)
        is_done = reply.status == Status.OK
        if request.op == "get":
            flags = int.from_bytes(reply.extras)
            return Item(reply.value, flags, reply.cas) if is_done else None
        if request.op == "incr":
            return struct.unpack(">Q", reply.value)[0] if is_done else None
        return is_done


DIALECTS = [Text(), Meta(), Binary()]
