"""What every command shares: how to reach the server, read a key, print a result and fail."""

import functools
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes

import click

from memglass.client import ClientError, Endpoint, Login, Target, Tls
from memglass.config.model import DEFAULT_PORT
from memglass.errors import ConfigError
from memglass.passwords import read_lines
from memglass.views import json

T = TypeVar("T")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

escaped_option = click.option(
    "--escaped", "-e", is_flag=True, help="Read %XX as one byte, the way that memglass prints keys."
)

CONNECTION_OPTIONS = [
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option(
        "--server",
        "-s",
        metavar="HOST:PORT|PATH",
        default=f"127.0.0.1:{DEFAULT_PORT}",
        envvar="MEMGLASS_SERVER",
        show_default=True,
        show_envvar=True,
        help="The server's address or Unix socket.",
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


def connects(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, which gets a `Target` and `as_json` from them."""

    @functools.wraps(command)
    def run(
        server: str,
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
        endpoint = parse_endpoint(server)
        if tls_key and not tls_cert:
            raise click.UsageError("--tls-key needs --tls-cert")
        name = tls_name or (endpoint.location if endpoint.port else "localhost")
        secure = tls or tls_ca or tls_cert or tls_name
        target = Target(
            endpoint,
            timeout,
            Login(os.fsencode(user), lambda: read_password(password_file)) if user else None,
            Tls(name, tls_ca, tls_cert, tls_key) if secure else None,
        )
        if os.environ.get("NO_COLOR"):
            click.get_current_context().color = False
        try:
            command(target, **own)
        except (ClientError, ConfigError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)

    for option in reversed(CONNECTION_OPTIONS):
        option(run)
    return run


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
