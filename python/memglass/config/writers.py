"""The `[writers]` table, which names clients by their address or their user."""

import re
from collections.abc import Mapping
from ipaddress import IPv6Network, ip_network

from memglass.errors import ConfigError

NAME = re.compile(r"\S{1,64}")
UID = re.compile(r"uid:([0-9]{1,10})")
MAX_UID = 2**32 - 2
IPV4_MAPPED = IPv6Network("::ffff:0:0/96")


def read_writers(table: object, origin: str) -> dict[str, list[str]]:
    """Check the table, and spell each entry as `uid:N` or as a network with its prefix length."""
    if not isinstance(table, Mapping):
        raise ConfigError(f'{origin} is a table, with lines such as cron = ["10.0.3.0/24"]')
    writers: dict[str, list[str]] = {}
    owners: dict[str, str] = {}
    for name, entries in table.items():
        if not (isinstance(name, str) and name.isprintable() and NAME.fullmatch(name)):
            raise ConfigError(f"{origin}: a name is 1 to 64 characters and no space, not {name!r}")
        listed = entries if isinstance(entries, list | tuple) else [entries]
        writers[name] = [selector(entry, f"{origin}.{name}") for entry in listed]
        for entry in writers[name]:
            if owners.setdefault(entry, name) != name:
                raise ConfigError(f"{origin}: {entry} is under both {owners[entry]} and {name}")
    return writers


def selector(entry: object, origin: str) -> str:
    # A number is refused: `ip_network` would read 1001 as 0.0.3.233.
    text = entry.strip() if isinstance(entry, str) else ""
    if (uid := UID.fullmatch(text)) and int(uid[1]) <= MAX_UID:
        return f"uid:{int(uid[1])}"
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        expected = 'an address, a range such as "10.0.3.0/24", or a uid such as "uid:1001"'
        raise ConfigError(f"{origin}: expected {expected}, not {entry!r}") from None
    if "%" in text:
        raise ConfigError(f"{origin}: an address cannot name an interface, as {entry!r} does")
    if isinstance(network, IPv6Network) and network.subnet_of(IPV4_MAPPED):
        # The server sees such a client as an IPv4 address.
        return f"{network.network_address.ipv4_mapped}/{network.prefixlen - IPV4_MAPPED.prefixlen}"
    return str(network)
