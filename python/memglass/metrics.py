"""/metrics and /healthz over HTTP."""

import asyncio
import socket
import threading
from contextlib import suppress
from http import HTTPStatus

from memglass.metric_families import Stats, exposition

# Scrapers share the process's descriptors with the cache's clients, so they get only a few.
MAX_CONNECTIONS = 16
MAX_REQUEST_BYTES = 16 << 10
REQUEST_SECONDS = 10

PLAIN_TEXT = "text/plain; charset=utf-8"
PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


class MetricsServer:
    """Serves every scraper from one thread, so a slow one holds nothing but a socket.

    The constructor binds, and `start` makes the thread: a daemon can fork between the two.
    """

    def __init__(self, host: str, port: int, stats: Stats) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family)
        self.address: tuple[str, int] = self._listener.getsockname()[:2]
        self._stats = stats
        self._scrapers: list[asyncio.StreamWriter] = []
        self._closing = asyncio.Event()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    def start(self) -> None:
        loop = asyncio.new_event_loop()

        def run() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(self._serve())

        thread = threading.Thread(target=run, name="memglass-metrics", daemon=True)
        self._running = loop, thread
        thread.start()

    def close(self) -> None:
        if self._running:
            (loop, thread), self._running = self._running, None
            loop.call_soon_threadsafe(self._closing.set)
            thread.join()
        self._listener.close()

    async def _serve(self) -> None:
        server = await asyncio.start_server(
            self._answer, sock=self._listener, limit=MAX_REQUEST_BYTES, backlog=MAX_CONNECTIONS
        )
        await self._closing.wait()
        server.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The oldest makes way, so that idle connections cannot lock out a health check.
        self._scrapers.append(writer)
        for oldest in self._scrapers[:-MAX_CONNECTIONS]:
            oldest.transport.abort()
        gave_up = (OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError)
        try:
            with suppress(*gave_up):
                async with asyncio.timeout(REQUEST_SECONDS):
                    writer.write(self._response(await reader.readuntil(b"\r\n\r\n")))
                    writer.close()
                    await writer.wait_closed()
        finally:
            self._scrapers.remove(writer)
            writer.transport.abort()

    def _response(self, request: bytes) -> bytes:
        method, _, rest = request.partition(b" ")
        path = rest.partition(b" ")[0].partition(b"?")[0]
        status, content_type, body = self._page(method, path)
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {content_type}\r\n"
            f"Content-Length: {len(body)}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n"
        )
        return head.encode() + (b"" if method == b"HEAD" else body)

    def _page(self, method: bytes, path: bytes) -> tuple[HTTPStatus, str, bytes]:
        if method not in (b"GET", b"HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, PLAIN_TEXT, b"use GET\n"
        if path == b"/metrics":
            return HTTPStatus.OK, PROMETHEUS_TEXT, exposition(self._stats)
        if path != b"/healthz":
            return HTTPStatus.NOT_FOUND, PLAIN_TEXT, b"try /metrics or /healthz\n"
        try:
            self._stats("")
        except RuntimeError:
            return HTTPStatus.SERVICE_UNAVAILABLE, PLAIN_TEXT, b"the cache has stopped\n"
        return HTTPStatus.OK, PLAIN_TEXT, b"ok\n"
