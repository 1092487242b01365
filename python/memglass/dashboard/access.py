"""Who may see the page."""

import hmac
import re
import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self

HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+?)\.?)(?::\d+)?", re.ASCII)


@dataclass(frozen=True)
class Access:
    """The host names that the page answers to, and the token that it asks for."""

    names: frozenset[str]
    is_loopback: bool
    token: str | None

    @classmethod
    def for_address(cls, address: str, names: Sequence[str], token: str | None) -> Self:
        """Makes up a token if others can reach the page, directly or through a proxy's name."""
        is_loopback = ip_address(address).is_loopback
        own = {"localhost", *names} | (set() if is_loopback else {socket.gethostname()})
        own = {name.lower().removesuffix(".") for name in own}
        if not (is_loopback and own == {"localhost"}):
            token = token or secrets.token_urlsafe(24)
        return cls(frozenset(own), is_loopback, token)

    def answers_to(self, host_header: str) -> bool:
        """Another site can point its own name at this address, but cannot pose as an address."""
        if not (host := HOST_HEADER.fullmatch(host_header.lower())):
            return False
        name = host["ipv6"] or host["name"]
        try:
            return ip_address(name).is_loopback or not self.is_loopback
        except ValueError:
            return name in self.names

    def accepts(self, offered: str) -> bool:
        return self.token is None or (
            offered.isascii() and hmac.compare_digest(offered, self.token)
        )
