"""/metrics and /healthz, on prometheus-client's HTTP server."""

import io
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from socketserver import TCPServer
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client.exposition import ThreadingWSGIServer

from memglass.metric_families import Stats, exposition

# Scrapers share the process's descriptors and memory with the cache, so they get little of either.
MAX_CONNECTIONS = 16
MAX_REQUEST_BYTES = 16 << 10
FINISH_SECONDS = 0.25

PLAIN_TEXT = "text/plain; charset=utf-8"
PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


class Handler(WSGIRequestHandler):
    timeout = 10

    def handle(self) -> None:
        with suppress(OSError):  # The scraper left, or took too long.
            head = b""
            # The standard library's own limits allow megabytes of headers.
            while line := self.rfile.readline(MAX_REQUEST_BYTES - len(head)):
                head += line
                if line.isspace():
                    with self.rfile:
                        self.rfile = io.BytesIO(head)
                    super().handle()
                    return

    def log_message(self, *_: object, **__: object) -> None:
        pass


class MetricsServer(ThreadingWSGIServer):
    """The constructor binds, and `start` makes a thread: root is given up between the two."""

    request_queue_size = 4 * MAX_CONNECTIONS

    def __init__(
        self, host: str, port: int, stats: Stats, inherited: socket.socket | None = None
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._stats = stats
        self._scrapers: list[socket.socket] = []
        self._serving = False
        self._stopped = False
        self._inherited = inherited
        self._accepting = threading.Lock()
        super().__init__((host, port), Handler)
        self.set_app(self._answer)
        self.address: tuple[str, int] = self.socket.getsockname()[:2]

    def start(self) -> None:
        # Under gevent this is a greenlet, which suits it: it waits only on sockets.
        thread = threading.Thread(target=self._serve, name="memglass metrics", daemon=True)
        self._serving = True
        thread.start()

    def close(self) -> None:
        if self._serving:
            self._serving = False
            hang_up(self.socket)  # Wakes the thread at once.
            while not self._stopped:  # No lock suits both a thread and a greenlet.
                time.sleep(0.001)
        for scraper in self._scrapers:
            hang_up(scraper)
        self.server_close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Finish the requests in hand, and leave new ones waiting in the kernel's queue."""
        with self._accepting:
            deadline = time.monotonic() + FINISH_SECONDS
            while self._open_scrapers() and time.monotonic() < deadline:
                time.sleep(0.001)
            yield

    def server_bind(self) -> None:
        # HTTPServer's would look up the host's name, and a start must not wait for a resolver.
        if self._inherited:
            self.socket.close()
            self.socket = self._inherited
        else:
            TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def get_request(self) -> tuple[socket.socket, Any]:
        with self._accepting:
            request, address = super().get_request()
            self._scrapers = [*self._open_scrapers(), request]
        # The oldest makes way, so that idle connections cannot lock out a health check.
        if len(self._scrapers) > MAX_CONNECTIONS:
            hang_up(self._scrapers.pop(0))
        return request, address

    def _open_scrapers(self) -> list[socket.socket]:
        return [scraper for scraper in self._scrapers if scraper.fileno() >= 0]

    def _serve(self) -> None:
        # `serve_forever` keeps one selector, which would starve handlers if gevent patched later.
        try:
            while self._serving:
                self.handle_request()
        finally:
            self._stopped = True

    def _answer(self, request: WSGIEnvironment, respond: StartResponse) -> list[bytes]:
        method = request["REQUEST_METHOD"]
        status, content_type, body = self._page(method, request["PATH_INFO"])
        respond(
            f"{status.value} {status.phrase}",
            [
                ("Content-Type", content_type),
                ("Content-Length", str(len(body))),
                ("Allow", "GET, HEAD"),
            ],
        )
        return [] if method == "HEAD" else [body]

    def _page(self, method: str, path: str) -> tuple[HTTPStatus, str, bytes]:
        if method not in ("GET", "HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, PLAIN_TEXT, b"use GET\n"
        if path == "/metrics":
            return HTTPStatus.OK, PROMETHEUS_TEXT, exposition(self._stats)
        if path != "/healthz":
            return HTTPStatus.NOT_FOUND, PLAIN_TEXT, b"try /metrics or /healthz\n"
        try:
            self._stats("")
        except RuntimeError:
            return HTTPStatus.SERVICE_UNAVAILABLE, PLAIN_TEXT, b"the cache has stopped\n"
        return HTTPStatus.OK, PLAIN_TEXT, b"ok\n"


def hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
