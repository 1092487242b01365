"""The same three operations in each protocol. `fetch` yields `(key, flags, value)` for hits."""

from support import binary
from support.binary import Op, Status


class Text:
    def __init__(self, wire):
        self.wire = wire

    def store(self, mode, key, value, flags, ttl):
        reply = self.wire.store(mode, key, value, flags=flags, exptime=ttl)
        return {"STORED": True, "NOT_STORED": False}[reply]

    def delete(self, key):
        assert self.wire.ask(b"delete " + key) in ("DELETED", "NOT_FOUND")

    def fetch(self, keys):
        self.wire.send(b"get %s\r\n" % b" ".join(keys))
        for key, item in self.wire.items().items():
            yield key.encode(), item.flags, item.value


class Meta:
    def __init__(self, wire):
        self.wire = wire

    def store(self, mode, key, value, flags, ttl):
        letter = {"set": b"S", "add": b"E", "replace": b"R", "append": b"A"}[mode]
        reply = self.wire.ask(
            b"ms %s %d M%s F%d T%d" % (key, len(value), letter, flags, ttl), value
        )
        return {"HD": True, "NS": False}[reply]

    def delete(self, key):
        assert self.wire.ask(b"md " + key) in ("HD", "NF")

    def fetch(self, keys):
        self.wire.send(b"".join(b"mg %s k f v q\r\n" % key for key in keys) + b"mn\r\n")
        for line in iter(self.wire.line, "MN"):
            code, size, key, flags = line.split()
            assert code == "VA"
            yield key[1:].encode(), int(flags[1:]), self.wire.block(int(size))


class Binary:
    def __init__(self, wire):
        self.wire = wire

    def store(self, mode, key, value, flags, ttl):
        if mode == "append":
            packet = binary.request(Op.APPEND, key, value)
        else:
            packet = binary.store(Op[mode.upper()], key, value, flags=flags, exptime=ttl)
        status = binary.ask(self.wire, packet).status
        assert status in (Status.OK, Status.EXISTS, Status.NOT_FOUND, Status.NOT_STORED)
        return status == Status.OK

    def delete(self, key):
        reply = binary.ask(self.wire, binary.request(Op.DELETE, key))
        assert reply.status in (Status.OK, Status.NOT_FOUND)

    def fetch(self, keys):
        for reply in binary.exchange(self.wire, *(binary.request(Op.GETKQ, key) for key in keys)):
            assert reply.status == Status.OK
            yield reply.key, int.from_bytes(reply.extras), reply.value
