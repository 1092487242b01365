"""The web server, and the thread that polls beside it."""

import logging
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlencode

from waitress.server import create_server

from memglass.dashboard.access import Access
from memglass.dashboard.app import create_app
from memglass.dashboard.monitor import Monitor
from memglass.errors import trying_to
from memglass.sockets import host_and_port

# Far above a key of 250 bytes that is escaped twice over.
MAX_BODY_BYTES = 16 << 10


@dataclass(frozen=True)
class Site:
    """Where the page is served, and to whom."""

    listen: str = "127.0.0.1"
    port: int = 0
    names: Sequence[str] = ()
    token: str | None = None
    title: str | None = None


def start(monitor: Monitor, site: Site) -> str:
    """Serve until the process ends, and return the address to open. The caller goes on polling."""
    with trying_to(f"listen on {host_and_port((site.listen, site.port))}"):
        found = socket.getaddrinfo(site.listen, site.port, type=socket.SOCK_STREAM)
        family, *_, address = found[0]
        listener = socket.create_server(address, family=family)
    host, port = listener.getsockname()[:2]
    names = [*site.names] if is_address(site.listen) else [*site.names, site.listen]
    access = Access.for_address(host, names, site.token)

    monitor.poll()
    logging.getLogger("waitress.queue").disabled = True  # It warns whenever a request must wait.
    server = create_server(
        create_app(monitor, access, site.title, port),
        sockets=[listener],
        ident="memglass",
        max_request_body_size=MAX_BODY_BYTES,
    )
    threading.Thread(target=server.run, name="dashboard", daemon=True).start()

    shown = socket.gethostname() if ip_address(host).is_unspecified else host
    # A token that the operator chose stays out of the log.
    is_made_up = access.token != site.token
    path = f"login?{urlencode({'token': access.token})}" if is_made_up else ""
    return f"http://{host_and_port((shown, port))}/{path}"


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
