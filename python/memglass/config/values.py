"""Kinds of value that are written as text: sizes, shares, file modes, flash files and listeners."""

import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self

from memglass.errors import ConfigError

KIB, MIB, GIB, TIB = (1 << shift for shift in (10, 20, 30, 40))
BYTES_IN = {"t": TIB, "g": GIB, "m": MIB, "k": KIB, "": 1}


class Size(int):
    """A number of bytes. As in memcached, every unit is a power of 1024."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *(?:([kmgt])i?)?b?", text.strip().lower())
        if not match:
            raise ValueError("expected a size such as 512k, 64m or 2GiB")
        return cls(Fraction(match[1]) * BYTES_IN[match[2] or ""])

    def __str__(self) -> str:
        unit = next(unit for unit, length in BYTES_IN.items() if self % length == 0)
        return f"{self // BYTES_IN[unit]}{unit.upper()}iB" if unit and self else f"{self:d}B"


class Amount(str):
    """So much memory: a size, or a share of the limit such as `10%`."""

    __slots__ = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        share = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *%", text.strip())
        if share and 0 < float(share[1]) <= 100:
            return cls(f"{share[1]}%")
        try:
            return cls(Size.parse(text))
        except ValueError:
            raise ValueError('expected a share up to 100%, such as "10%", or a size') from None

    @property
    def percent(self) -> Fraction | None:
        return Fraction(self[:-1]) if self.endswith("%") else None

    def bytes_of(self, memory: int) -> int:
        return Size.parse(self) if self.percent is None else int(memory * self.percent / 100)


class Mode(int):
    """Permission bits."""

    # A number may have been written as 0o660 or as 440, and only these leave no doubt which.
    PLAIN_AS_NUMBERS = (0o600, 0o660, 0o666, 0o700, 0o770, 0o777)

    @classmethod
    def parse(cls, value: object) -> Self:
        if isinstance(value, str) and re.fullmatch(r"0?[0-7]{1,3}", value):
            return cls(value, 8)
        if isinstance(value, int) and value in cls.PLAIN_AS_NUMBERS:
            return cls(value)
        quoted = "" if isinstance(value, str) else " in quotes,"
        raise ValueError(f'expected octal permissions{quoted} such as "660"')

    def __str__(self) -> str:
        return f"{self:03o}"


@dataclass(frozen=True)
class FlashFile:
    """One of memcached's `ext_path` options."""

    path: Path
    size: Size

    # memcached can set a file aside for one of these. Here all files are used alike.
    USES = ("default", "compact", "lowttl", "chunked", "coldcompact", "old")

    @classmethod
    def parse(cls, text: str) -> Self:
        rest, _, use = text.rpartition(":")
        path, _, size = (rest if use in cls.USES else text).rpartition(":")
        # A bare number would be bytes, which nobody means.
        if not (path and re.search("[a-zA-Z]", size)) or "\0" in path:
            raise ValueError("expected FILE:SIZE, such as /data/flash:64g")
        return cls(Path(path), Size.parse(size))

    def __str__(self) -> str:
        return f"{self.path}:{self.size}"


LISTENER = re.compile(
    r"""
    (?P<notls> notls: )?
    (?: tag (?: \[ (?P<tag>[^\]\s]{1,64}) \] | _ (?P<bare_tag>[^_\s]{1,64}) _ ) : )?
    (?:
        (?: \[ (?P<bracketed>[\w:.%-]+) \] | (?P<host>[\w.-]+|\*) ) (?: : (?P<port>[0-9]{1,5}) )?
        | (?P<ipv6> [0-9a-fA-F]* : [0-9a-fA-F]* : [0-9a-fA-F:.]* (?: %[\w.-]+ )? )
    )
    """,
    re.VERBOSE,
)

REFUSED_PREFIXES = {
    "btls:": "-o ssl_verify_mode applies to every TLS listener",
    "mtls:": "-o ssl_verify_mode=2 requires client certificates on every TLS listener",
    "proto[": "-B sets the protocol of every listener",
}


@dataclass(frozen=True)
class Listener:
    """One entry of memcached's `-l`."""

    host: str
    port: int | None = None
    tag: str | None = None
    notls: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        for prefix, instead in REFUSED_PREFIXES.items():
            if text.removeprefix("notls:").startswith(prefix):
                raise ConfigError(f"the {prefix[:-1]} prefix is not supported: {instead}")
        match = LISTENER.fullmatch(text)
        if not match or int(match["port"] or 0) > 65535:
            raise ValueError("expected [notls:][tag[NAME]:]HOST[:PORT], with a port up to 65535")
        return cls(
            host=match["bracketed"] or match["host"] or match["ipv6"],
            port=int(match["port"]) if match["port"] else None,
            tag=match["tag"] or match["bare_tag"],
            notls=bool(match["notls"]),
        )


def split_listeners(entries: list[str]) -> list[str]:
    """Each entry may itself be a list, joined by commas or semicolons."""
    parts = (part.strip() for entry in entries for part in re.split("[,;]", entry))
    return [part for part in parts if part]
