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

Address = tuple[str, int] | str
Candidate = tuple[socket.AddressFamily, Any]

LOOPBACK = Listener("localhost")
NO_SUCH_INTERFACE = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


class Port(NamedTuple):
    """A TCP socket that is bound. Until it listens, clients are refused and not left waiting."""

    socket: socket.socket
    address: tuple[str, int]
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


def bind_ports(config: Config, cleanup: ExitStack) -> list[Port]:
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
            Port(bound, bound.getsockname()[:2], tag, tls) for bound in bind_any(fresh, cleanup)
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


def bind_any(candidates: list[Candidate], cleanup: ExitStack) -> list[socket.socket]:
    """Bind each address of one name. A machine may lack some, as many lack IPv6, but not all."""
    bound, missing = [], []
    for family, address in candidates:
        try:
            with trying_to(f"listen on {host_and_port(address)}"):
                tcp = cleanup.enter_context(socket.socket(family))
                tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
                # Accepted sockets inherit this, so that a peer that vanished frees its place.
                tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
                if family == socket.AF_INET6:
                    tcp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
                tcp.bind(address)
            bound.append(tcp)
        except OSError as error:
            if error.errno not in NO_SUCH_INTERFACE:
                raise
            missing.append(error)
    if missing and not bound:
        raise missing[0]
    return bound


@contextmanager
def socket_file(unix: socket.socket, path: Path, mode: int, backlog: int) -> Iterator[None]:
    """Listen at `path`, and remove the file afterwards, unless in a forked child."""
    owner = os.getpid()
    with trying_to(f"listen on {path}"):
        if path.is_socket():
            remove_if_abandoned(path)
        elif os.path.lexists(path):
            raise OSError(errno.EEXIST, "it exists and is not a socket")
        unix.bind(str(path))
        # Nobody can connect before listen(), so the umask's permissions never apply.
        path.chmod(mode)
        unix.listen(backlog)
        made = path.stat()
    try:
        yield
    finally:
        with suppress(OSError):
            if os.getpid() == owner and os.path.samestat(made, path.stat()):
                path.unlink()


def remove_if_abandoned(path: Path) -> None:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
            path.unlink()
