"""The listening sockets, which Python makes and the core serves."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NamedTuple

from memglass.config.model import Config
from memglass.config.values import Listener
from memglass.errors import ConfigError, trying_to
from memglass.inheritance import Estate

Address = tuple[str, int] | str
Candidate = tuple[socket.AddressFamily, Any]

LOOPBACK = Listener("localhost")
NO_SUCH_INTERFACE = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


class Port(NamedTuple):
    """A TCP socket that is bound. Until it listens, clients are refused and not left waiting."""

    socket: socket.socket
    address: tuple[str, int]
    asked: str  # The address as it was asked for, in which the port can be 0.
    tag: str | None
    tls: bool

    @property
    def is_loopback(self) -> bool:
        return ip_address(self.address[0]).is_loopback

    def __str__(self) -> str:
        notes = [note for note in (self.tag and f"tag {self.tag}", self.tls and "TLS") if note]
        return host_and_port(self.address) + "".join(f" ({note})" for note in notes)


def host_and_port(address: tuple[str, int]) -> str:
    host, port = address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def bind_ports(config: Config, cleanup: ExitStack, estate: Estate) -> list[Port]:
    if config.socket:
        return []
    ports: list[Port] = []
    claimed: dict[Candidate, tuple[str | None, bool]] = {}
    for listener in config.listeners or [LOOPBACK]:
        tag, tls = listener.tag, config.tls.active and not listener.notls
        fresh = []
        for candidate in resolve(listener, config.port):
            _, address = candidate
            if candidate not in claimed or address[1] == 0:
                claimed[candidate] = tag, tls
                fresh.append(candidate)
            elif claimed[candidate] != (tag, tls):
                raise ConfigError(f"-l names {host_and_port(address)} twice, in different ways")
        ports += [
            Port(bound, bound.getsockname()[:2], asked, tag, tls)
            for asked, bound in bind_any(fresh, cleanup, estate)
        ]
    return ports


def resolve(listener: Listener, default_port: int) -> list[Candidate]:
    if listener is LOOPBACK:
        # Not looked up: the default must not depend on a resolver.
        # A free port is free on one address only, so port 0 gets one socket.
        ipv6 = [(socket.AF_INET6, ("::1", default_port))] if default_port else []
        return [(socket.AF_INET, ("127.0.0.1", default_port)), *ipv6]
    host = None if listener.host == "*" else listener.host.encode()
    port = default_port if listener.port is None else listener.port
    with trying_to(f"resolve {listener.host}"):
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    return sorted({(family, address) for family, _, _, _, address in found})


def bind_any(
    candidates: list[Candidate], cleanup: ExitStack, estate: Estate
) -> list[tuple[str, socket.socket]]:
    """Bind each address of one name. A machine may lack some, as many lack IPv6, but not all."""
    bound, missing = [], []
    for family, address in candidates:
        asked = host_and_port(address)
        if inherited := estate.claim_socket("port", asked):
            bound.append((asked, cleanup.enter_context(inherited)))
            continue
        try:
            with trying_to(f"listen on {asked}"):
                tcp = cleanup.enter_context(socket.socket(family))
                tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
                # Accepted sockets inherit this, so that a peer that vanished frees its place.
                tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
                if family == socket.AF_INET6:
                    tcp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
                tcp.bind(address)
            bound.append((asked, tcp))
        except OSError as error:
            if error.errno not in NO_SUCH_INTERFACE:
                raise
            missing.append(error)
    if missing and not bound:
        raise missing[0]
    return bound


@contextmanager
def socket_file(path: Path, config: Config, estate: Estate) -> Iterator[socket.socket]:
    """Listen at `path`, and remove the file afterwards, unless in a forked child."""
    owner, inherited = os.getpid(), estate.claim_socket("socket", path)
    if inherited and not os.path.lexists(path):  # Something has removed it while the server ran.
        inherited.close()
        inherited = None
    with inherited or socket.socket(socket.AF_UNIX) as unix:
        with trying_to(f"listen on {path}"):
            if not inherited:
                clear_the_way(path)
                unix.bind(str(path))
            # Nobody can connect before listen(), so the umask's permissions never apply.
            path.chmod(config.socket_mode)
            unix.listen(config.backlog)
            made = path.stat()
        try:
            yield unix
        finally:
            with suppress(OSError):
                if os.getpid() == owner and os.path.samestat(made, path.stat()):
                    path.unlink()


def clear_the_way(path: Path) -> None:
    """Remove a socket that has been abandoned."""
    if not path.is_socket():
        if os.path.lexists(path):
            raise OSError(errno.EEXIST, "it exists and is not a socket")
        return
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
            path.unlink()
