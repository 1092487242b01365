"""A connection to one node, with TLS and a login if the options ask for them."""

import functools
import os
import ssl
from argparse import ArgumentParser, Namespace

from locust import events
from pymemcache.client.base import Client

TIMEOUT_SECONDS = 5

# Not an option, since Locust shows those in its web UI and sends them to workers in clear.
PASSWORD_VARIABLE = "MEMGLASS_PASSWORD"


class Connection(Client):
    """Raises ValueError at once for what pymemcache would fail on at every request."""

    def __init__(self, node: str, options: Namespace) -> None:
        spec, tls = _server_spec(node), _tls_context(options.cache_tls, options.cache_tls_ca)
        if tls and spec.startswith("unix:"):
            raise ValueError(f"{node} is a Unix socket, which has no TLS")
        # With pymemcache's default of noreply, a write is timed only as far as the local socket
        # and always looks successful.
        super().__init__(
            spec,
            default_noreply=False,
            no_delay=True,
            connect_timeout=TIMEOUT_SECONDS,
            timeout=TIMEOUT_SECONDS,
            tls_context=tls,
        )
        self._credentials = _credentials(options.cache_user)

    def _connect(self) -> None:
        # pymemcache connects again after any error, and each new connection must log in.
        super()._connect()
        if self._credentials:
            self.set("login", self._credentials)


def _server_spec(node: str) -> str:
    if "://" in node:
        raise ValueError(f"{node} is a URL; give HOST:PORT alone")
    if "/" in node:
        return f"unix:{node}"
    try:
        node.encode("idna")  # As the resolver will.
    except UnicodeError:
        raise ValueError(f"{node} is not HOST:PORT or the path of a socket") from None
    return node


@functools.cache
def _tls_context(is_wanted: bool, ca_file: str) -> ssl.SSLContext | None:
    if not (is_wanted or ca_file):
        return None
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        raise ValueError(f"cannot use --cache-tls-ca {ca_file}: {error}") from None


def _credentials(user: str) -> bytes | None:
    """The value of the first `set`, which is how the text protocol logs in."""
    if not user:
        return None
    if not (password := os.environ.get(PASSWORD_VARIABLE)):
        raise ValueError(f"--cache-user needs a password in {PASSWORD_VARIABLE}")
    return os.fsencode(f"{user} {password}")


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    # The web UI has no login, so it may not turn off what protects the password.
    add = functools.partial(parser.add_argument, include_in_web_ui=False)
    add("--cache-user", default="", help=f"Log in, with the password in {PASSWORD_VARIABLE}")
    add("--cache-tls", action="store_true", help="Use TLS")
    add("--cache-tls-ca", default="", metavar="FILE", help="Use TLS, and trust only this CA")
