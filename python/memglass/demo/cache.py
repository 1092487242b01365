"""The shop's cache client, which spares the demo a dependency."""

import socket
from collections.abc import Sequence
from contextlib import ExitStack
from io import BufferedRWPair
from zlib import crc32

from memglass.client import Endpoint

TIMEOUT_SECONDS = 30


class Cache:
    """One connection to each node. A key's hash picks the node."""

    def __init__(self, nodes: Sequence[Endpoint], cleanup: ExitStack) -> None:
        sockets = [cleanup.enter_context(node.connect(TIMEOUT_SECONDS)) for node in nodes]
        for connection in sockets:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._streams = [cleanup.enter_context(it.makefile("rwb")) for it in sockets]

    def get(self, key: str) -> bytes | None:
        stream, reply = self._ask(key, f"get {key}".encode())
        if not reply.startswith(b"VALUE "):
            return None
        size = int(reply.split()[3])
        return stream.read(size + len(b"\r\nEND\r\n"))[:size]

    def set(self, key: str, value: bytes, ttl: int) -> None:
        self._ask(key, f"set {key} 0 {ttl} {len(value)}\r\n".encode() + value)

    def delete(self, key: str) -> None:
        self._ask(key, f"delete {key}".encode())

    def _ask(self, key: str, request: bytes) -> tuple[BufferedRWPair, bytes]:
        stream = self._streams[crc32(key.encode()) % len(self._streams)]
        stream.write(request + b"\r\n")
        stream.flush()
        if not (reply := stream.readline()):
            raise ConnectionError("the demo's server closed the connection")
        return stream, reply
