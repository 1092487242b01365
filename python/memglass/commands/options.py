"""What every command shares: how to reach the server, read a key, print a result and fail."""

import functools
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes

import click

from memglass.client import ClientError, Endpoint, Login, Target, Tls
from memglass.config.model import DEFAULT_PORT
from memglass.errors import ConfigError
from memglass.passwords import read_lines
from memglass.pool import Pool
from memglass.views import json

T = TypeVar("T")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
escaped_option = click.option(
    "--escaped", "-e", is_flag=True, help="Read %XX as one byte, the way that memglass prints keys."
)


class ServerList(click.types.StringParamType):
    def split_envvar_value(self, rv: str) -> list[str]:
        return [rv]  # click would split at spaces, which a path may hold.


CONNECTION_OPTIONS = [
    click.option(
        "--server",
        "-s",
        type=ServerList(),
        multiple=True,
        metavar="HOST:PORT|PATH",
        default=[f"127.0.0.1:{DEFAULT_PORT}"],
        envvar="MEMGLASS_SERVER",
        show_default=True,
        show_envvar=True,
        help="An address or a Unix socket. Give a pool with commas, or by repeating this.",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 3600, min_open=True),
        metavar="SECONDS",
        default=5,
        help="How long to wait for an answer (default 5).",
    ),
    click.option(
        "--user",
        metavar="NAME",
        envvar="MEMGLASS_USERNAME",
        show_envvar=True,
        help="Log in, with the password from --password-file, MEMGLASS_PASSWORD or a prompt.",
    ),
    click.option("--password-file", type=FILE, help="A file whose first line is the password."),
    click.option("--tls", is_flag=True, help="Use TLS. Any --tls-* option implies this."),
    click.option("--tls-ca", type=FILE, help="Trust this CA in place of the system's."),
    click.option("--tls-cert", type=FILE, help="A client certificate."),
    click.option("--tls-key", type=FILE, help="Its key, if not in the same file."),
    click.option("--tls-name", metavar="NAME", help="The name on the server's certificate."),
]


def opens_pool(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reaching servers to a command, which gets a `Pool` from them."""

    @functools.wraps(command)
    def run(
        server: tuple[str, ...],
        timeout: float,
        user: str | None,
        password_file: Path | None,
        tls: bool,
        tls_ca: Path | None,
        tls_cert: Path | None,
        tls_key: Path | None,
        tls_name: str | None,
        **own: Any,  # noqa: ANN401
    ) -> None:
        endpoints = [parse_endpoint(text) for listed in server for text in split_servers(listed)]
        if tls_key and not tls_cert:
            raise click.UsageError("--tls-key needs --tls-cert")
        secure = tls or tls_ca or tls_cert or tls_name
        identity = Tls(tls_name, tls_ca, tls_cert, tls_key) if secure else None
        password = functools.cache(lambda: read_password(password_file))
        login = Login(os.fsencode(user), password) if user else None
        with (
            ending_cleanly(),
            Pool([Target(it, timeout, login, identity) for it in endpoints]) as pool,
        ):
            if len(pool.targets) > 1:
                # Either may prompt, which is not for many threads to do.
                if identity:
                    _ = identity.context
                if login and sys.stdin.isatty():
                    password()
            command(pool, **own)

    return connection_options(run)


def connection_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(CONNECTION_OPTIONS):
        option(command)
    return command


@contextmanager
def ending_cleanly() -> Iterator[None]:
    if os.environ.get("NO_COLOR"):
        click.get_current_context().color = False
    try:
        yield
    except (ClientError, ConfigError) as error:
        raise click.ClickException(str(error)) from error
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def split_servers(text: str) -> list[str]:
    """At commas, or at spaces between addresses. A socket's path may hold either."""
    if os.path.exists(text):  # noqa: PTH110  # Path.exists raises for a long list.
        return [text]
    parts = (part.strip() for part in text.split(","))
    return [it for part in parts for it in ([part] if "/" in part else part.split())] or [""]


def parse_endpoint(text: str) -> Endpoint:
    try:
        return Endpoint.parse(text)
    except (ValueError, OSError) as error:
        expected = "HOST:PORT, [IPV6]:PORT or the path of a socket"
        raise click.UsageError(f"--server takes {expected}, not {text!r}") from error


def read_password(file: Path | None) -> bytes:
    if file:
        return next(iter(read_lines(file)), b"")
    if password := os.environb.get(b"MEMGLASS_PASSWORD"):
        return password
    if not sys.stdin.isatty():
        raise ClientError("no password: set MEMGLASS_PASSWORD or give --password-file")
    return os.fsencode(click.prompt("Password", hide_input=True, err=True))


def key_bytes(argument: str, escaped: bool) -> bytes:
    # Literal by default, because real keys often hold URL-encoded text.
    typed = os.fsencode(argument)
    return unquote_to_bytes(typed) if escaped else typed


def show(result: T, as_text: Callable[[T], str], as_json: bool) -> None:
    click.echo(json.render(result) if as_json else as_text(result))
