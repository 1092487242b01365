"""A client that shows exactly what crosses the socket."""

import socket
from typing import NamedTuple


class Item(NamedTuple):
    value: bytes
    flags: int
    cas: int


def as_bytes(data):
    return data.encode(errors="surrogateescape") if isinstance(data, str) else data


def connect(address, timeout, segment_size=None):
    if isinstance(address, tuple):
        connection = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    else:
        connection, address = socket.socket(socket.AF_UNIX), str(address)
    try:
        if segment_size:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, segment_size)
        connection.settimeout(timeout)
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


class Wire:
    """One connection to `(host, port)` or a Unix socket's path; `tls` is an `ssl.SSLContext`.

    Whatever is sent may be text or bytes. Lines come back as text without their ending, and
    values as bytes. A read raises EOFError if the server has closed, and TimeoutError if it
    stays silent.
    """

    def __init__(self, address, *, timeout=20, tls=None, segment_size=None):
        self.socket = connect(address, timeout, segment_size)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=address[0])
        self._reader = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._reader.close()
        self.socket.close()

    def send(self, data):
        """Send exactly these bytes."""
        self.socket.sendall(as_bytes(data))

    def read(self, count):
        data = self._reader.read(count)
        if len(data) < count:
            raise EOFError(f"closed after {len(data)} of {count} bytes: {data[:200]!r}")
        return data

    def line(self):
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise EOFError(f"closed after {line[:200]!r}")
        return line[:-1].removesuffix(b"\r").decode(errors="surrogateescape")

    def lines(self, until="END"):
        """The lines before the closing one."""
        return list(iter(self.line, until))

    def block(self, size):
        """A data block, without the CRLF that must follow it."""
        data = self.read(size + 2)
        assert data.endswith(b"\r\n"), data[-20:]
        return data[:-2]

    def rest(self):
        """Everything that arrives before the server closes the connection."""
        received = bytearray()
        try:
            while chunk := self._reader.read1():
                received += chunk
        except ConnectionResetError:
            pass  # A close with input still unread arrives as a reset.
        return bytes(received)

    def ask(self, *lines):
        """Send each of `lines` with a CRLF, and return the first line of the reply."""
        self.send(b"".join(as_bytes(line) + b"\r\n" for line in lines))
        return self.line()

    def store(self, command, key, value, *, flags=0, exptime=0, cas=None):
        value = as_bytes(value)
        header = b"%s %s %d %d %d" % (command.encode(), as_bytes(key), flags, exptime, len(value))
        return self.ask(header if cas is None else b"%s %d" % (header, cas), value)

    def set(self, key, value, **options):
        """Store a value, which must succeed."""
        reply = self.store("set", key, value, **options)
        assert reply == "STORED", reply

    def items(self):
        """Read the reply to get, gets, gat or gats, as an Item for each key."""
        found = {}
        for line in iter(self.line, "END"):
            assert line.startswith("VALUE "), line
            _, key, flags, size, *cas = line.split(" ")
            found[key] = Item(self.block(int(size)), int(flags), int(cas[0]) if cas else 0)
        return found

    def gets(self, key):
        """The key's Item, or None."""
        self.send(b"gets %s\r\n" % as_bytes(key))
        return next(iter(self.items().values()), None)

    def get(self, key):
        """The key's value, or None."""
        item = self.gets(key)
        return None if item is None else item.value

    def stats(self, group=""):
        self.send(f"stats {group}\r\n")
        fields = {}
        for line in iter(self.line, "END"):
            assert line.startswith("STAT "), line
            name, _, value = line.removeprefix("STAT ").partition(" ")
            fields[name] = value
        return fields

    def stat(self, name):
        """One of the general statistics, as a number."""
        return int(self.stats()[name])
