"""A connection to a server, over which `memglass.reports` asks its questions."""

import re
import socket
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from string import punctuation
from typing import TYPE_CHECKING, Self, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from memglass.config.model import DEFAULT_PORT
from memglass.errors import cause
from memglass.sockets import host_and_port

if TYPE_CHECKING:
    import ssl

# Far above the longest real line, so that only some other kind of service reaches it.
MAX_LINE_BYTES = 4 << 20
# In a connection's first bytes, it asks for a reserved place if the server's -c is used up.
OPERATOR_MARK = "memglass-operator"
TAKES_LOGINS = b"STAT auth_enabled_ascii yes"

T = TypeVar("T")


class ClientError(Exception):
    """A request failed. The message is one line, fit for a terminal."""


class UnknownCommand(ClientError):
    """The server is sound, but is memcached or an older memglass."""

    def __init__(self, server: str, command: str) -> None:
        super().__init__(f"{server}: the server has no {command} command; is it memglass?")
        self.command = command


def printable(raw: bytes) -> str:
    """Make text that a terminal will not act on. What the server has escaped stays as it is."""
    return quote(raw, safe=punctuation + " ")


def meta_key(key: bytes) -> bytes:
    """For a meta command. Not always in base64, in which memcached takes no long key."""
    return key if re.fullmatch(rb"[!-~\x80-\xff]+", key) else b64encode(key) + b" b"


@dataclass(frozen=True)
class Endpoint:
    """A TCP host and port or, without a port, the path of a Unix socket."""

    location: str
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        if "/" in text or Path(text).is_socket():
            return cls(text, None)
        parts = urlsplit(f"//{text}")
        # The resolver would read a bare port number as an IPv4 address.
        if not parts.hostname or parts.hostname.isdigit() or parts.port == 0:
            raise ValueError(text)
        return cls(parts.hostname, parts.port or DEFAULT_PORT)

    def connect(self, timeout: float) -> socket.socket:
        if self.port is not None:
            return socket.create_connection((self.location, self.port), timeout)
        with socket.socket(socket.AF_UNIX) as attempt:
            attempt.settimeout(timeout)
            attempt.connect(self.location)
            return attempt.dup()

    def __str__(self) -> str:
        return self.location if self.port is None else host_and_port((self.location, self.port))


@dataclass(frozen=True)
class Login:
    user: bytes
    # Called only if the server takes logins, since it may prompt.
    password: Callable[[], bytes]


@dataclass(frozen=True)
class Tls:
    server_name: str | None = None  # By default, the name in the address.
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None

    @cached_property
    def context(self) -> "ssl.SSLContext":
        import ssl

        try:
            context = ssl.create_default_context(cafile=self.ca)
            if self.cert:
                context.load_cert_chain(self.cert, self.key)
        except OSError as error:
            files = ", ".join(str(path) for path in (self.ca, self.cert, self.key) if path)
            is_content = isinstance(error, ssl.SSLError)
            why = "expected PEM certificates, and a key that fits" if is_content else cause(error)
            raise ClientError(f"cannot use {files} for TLS: {why}") from error
        context.set_alpn_protocols([OPERATOR_MARK])
        return context


@dataclass(frozen=True)
class Target:
    """A server's address, with the login and TLS options to reach it."""

    endpoint: Endpoint
    timeout: float
    login: Login | None = None
    tls: Tls | None = None
    name: str | None = None  # The DNS name that stood for this address and others.

    def connect(self) -> "Client":
        with self.explaining_failures():
            client = Client(self, self._open_socket())
        try:
            client.log_in_if_asked()
        except BaseException:
            client.close()
            raise
        return client

    def _open_socket(self) -> socket.socket:
        if not self.tls:
            return self.endpoint.connect(self.timeout)
        # Before connecting, since it is slow, and a full server waits only briefly for the mark.
        context = self.tls.context
        host = self.endpoint.location if self.endpoint.port else "localhost"
        with self.endpoint.connect(self.timeout) as plain:
            return context.wrap_socket(
                plain, server_hostname=self.tls.server_name or self.name or host
            )

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise self.failure(f"no answer within {self.timeout:g} s") from error
        except OSError as error:
            raise self.failure(tls_cause(error) or cause(error)) from error
        except msgspec.ValidationError as error:
            reason = f"cannot read the reply ({error}); is it another release of memglass?"
            raise self.failure(reason) from error
        except (UnicodeError, msgspec.DecodeError) as error:
            raise self.failure(str(error)) from error

    def failure(self, reason: str) -> ClientError:
        return ClientError(f"{self.endpoint}: {reason}")


def tls_cause(error: OSError) -> str | None:
    """OpenSSL's own messages name a line of C, and not the option that would help."""
    reason: str | None = getattr(error, "reason", None)
    if reason == "CERTIFICATE_VERIFY_FAILED":
        why = getattr(error, "verify_message", "").rstrip(".")
        option = "--tls-name" if "mismatch" in why else "--tls-ca"
        return f"its certificate is not trusted ({why}); see {option}"
    if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return "it does not speak TLS on this port"
    if reason and re.search("ALERT_.*(CERTIFICATE|UNKNOWN_CA)", reason):
        return "it needs a client certificate that it trusts, in X.509 version 3; see --tls-cert"
    return reason and f"TLS failed: {reason.lower().replace('_', ' ')}"


class Client:
    """One connection, made by `Target.connect`. Every failure is a `ClientError`."""

    def __init__(self, target: Target, connection: socket.socket) -> None:
        self.server = str(target.endpoint)
        self._target = target
        self._connection = connection
        self._replies = connection.makefile("rb")
        self._answered = False

    def close(self) -> None:
        # This wakes a thread that waits for a line, for which closing would wait.
        with suppress(OSError):
            socket.socket.shutdown(self._connection, socket.SHUT_RD)
        self._replies.close()
        self._connection.close()

    def log_in_if_asked(self) -> None:
        # A login is spelled as a `set`: a server that needs none would cache the password.
        reply = self.ask(f"version {OPERATOR_MARK}".encode())
        login = self._target.login
        if reply.startswith(b"VERSION "):
            # In report mode a server takes a login without asking for one.
            if not (login and TAKES_LOGINS in list(self.listing(b"stats settings"))):
                return
        elif reply != b"CLIENT_ERROR unauthenticated":
            raise self.unexpected(reply)
        if login is None:
            raise self._target.failure("the server needs a login; give --user")
        token = login.user + b" " + login.password()
        if self.ask(b"set login 0 0 %d\r\n%b" % (len(token), token)) != b"STORED":
            raise self._target.failure(f"wrong user or password for {printable(login.user)}")

    def records(self, request: bytes, label: bytes, kind: type[T]) -> list[T]:
        """The reply to a request that is answered by `LABEL <json>` lines and then `END`."""
        return [self.decode(line, label, kind) for line in self.listing(request)]

    def record(self, request: bytes, label: bytes, kind: type[T]) -> T:
        """As `records`, for a reply of one line."""
        lines = list(self.listing(request))
        return self.decode(lines[0] if lines else b"END", label, kind)

    def stream(self, request: bytes) -> Iterator[bytes]:
        """Send a request that is answered by `OK`, and then by lines without end."""
        if (reply := self.ask(request)) != b"OK":
            raise self.unexpected(reply)
        self._connection.settimeout(None)
        return iter(self._read_line, None)

    def ask(self, request: bytes) -> bytes:
        """Send a request and return the first line of its reply, unless that is a refusal."""
        with self._target.explaining_failures():
            self._connection.sendall(request + b"\r\n")
        reply = self._read_line()
        command = request.split()[0].decode()
        if reply == b"ERROR":
            raise UnknownCommand(self.server, command)
        if reply == b"CLIENT_ERROR dry_run not allowed":
            raise self._target.failure("this server does not count keys (-X); delete with --yes")
        if reply == b"CLIENT_ERROR this user is read-only":
            raise self._target.failure("this user may change nothing (read_only_users)")
        if reply == f"CLIENT_ERROR {command} not allowed".encode():
            flag = {"tail": "-W", "delete_matching": "-F"}.get(command, "-X")
            raise self._target.failure(f"{command} is turned off on this server (by {flag})")
        return reply

    def pipeline(self, requests: Sequence[bytes]) -> list[bytes]:
        """The replies to one or more requests that are each answered by one line."""
        return [self.ask(b"\r\n".join(requests)), *(self._read_line() for _ in requests[1:])]

    def listing(self, request: bytes) -> Iterator[bytes]:
        """The lines of a reply, up to its `END`."""
        line = self.ask(request)
        while line != b"END":
            yield line
            line = self._read_line()

    def _read_line(self) -> bytes:
        with self._target.explaining_failures():
            try:
                line = self._replies.readline(MAX_LINE_BYTES)
            except ConnectionResetError:
                line = b""
            except ValueError:
                if not self._replies.closed:  # By another thread, which ends a stream so.
                    raise
                line = b""
        if line.endswith(b"\n"):
            self._answered = True
            return line.rstrip(b"\r\n")
        if len(line) == MAX_LINE_BYTES:
            raise self.unexpected(line)
        if self._answered:
            raise self._target.failure("the server closed the connection")
        need = "--tls-cert" if self._target.tls else "--tls"
        raise self._target.failure(f"the server hung up; does it need {need}, or run -B binary?")

    def body(self, line: bytes, label: bytes) -> bytes:
        """What follows the word that a line must begin with."""
        found, _, body = line.partition(b" ")
        if found != label:
            raise self.unexpected(line)
        return body

    def decode(self, line: bytes, label: bytes, kind: type[T]) -> T:
        with self._target.explaining_failures():
            return msgspec.json.decode(self.body(line, label), type=kind)

    def unexpected(self, line: bytes) -> ClientError:
        return self._target.failure(f"the server answered: {printable(line[:80])}")
