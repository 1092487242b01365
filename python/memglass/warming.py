"""`--warm-from`: the node to copy from, in the terms that the core takes."""

import os
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import msgspec

from memglass.client import Endpoint
from memglass.config.core import jsonable
from memglass.config.model import Config
from memglass.errors import ConfigError
from memglass.forking import covers
from memglass.passwords import read_lines
from memglass.sockets import Address


def encode_source(config: Config, own_addresses: Iterable[Address], directory: Path) -> bytes:
    """Reads the password. The core refuses this server under any name that is not seen through."""
    try:
        source = Endpoint.parse(str(config.warm_from))
    except (ValueError, OSError):
        expected = "HOST:PORT, [IPV6]:PORT or the path of a socket"
        raise ConfigError(f"warm_from takes {expected}, not {config.warm_from!r}") from None
    location = source.location if source.port else str(directory / source.location)
    if any(is_at(location, source.port, own) for own in own_addresses):
        raise ConfigError(f"warm_from names {source}, which is this server itself")
    document = {
        "name": str(source),
        "location": location,
        "port": source.port,
        "bytes_per_second": config.warm_rate,
        "login": login_of(config),
        "tls": tls_of(config, source),
    }
    return msgspec.json.encode(jsonable(document))


def is_at(location: str, port: int | None, own: Address) -> bool:
    if port is None:
        return location == own
    host = "127.0.0.1" if location == "localhost" else location
    with suppress(ValueError):  # A name, which the start must not wait to resolve.
        # Of the addresses that a listener on all of them covers, only loopback is surely ours.
        return own == (host, port) or (ip_address(host).is_loopback and covers(own, (host, port)))
    return False


def login_of(config: Config) -> list[list[int]] | None:
    if not (config.warm_user and config.warm_password_file):
        return None
    password = next(iter(read_lines(config.warm_password_file)), b"")
    return [list(os.fsencode(config.warm_user)), list(password)]


def tls_of(config: Config, source: Endpoint) -> dict[str, object] | None:
    if not (config.warm_tls or config.warm_tls_ca or config.warm_tls_cert or config.warm_tls_name):
        return None
    import ssl  # Large, and most servers never need it.

    if not (authorities := config.warm_tls_ca or ssl.get_default_verify_paths().cafile):
        raise ConfigError("warm_tls needs warm_tls_ca, since this system has no file of CAs")
    return {
        "name": config.warm_tls_name or (source.location if source.port else "localhost"),
        "ca": authorities,
        "cert": config.warm_tls_cert,
        "key": config.warm_tls_key or config.warm_tls_cert,
    }
