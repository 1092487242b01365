"""The `[families]` table, which names groups of keys by their patterns."""

import re
from collections.abc import Mapping
from typing import Any

from memglass import _core
from memglass.errors import ConfigError

# A name is a Prometheus label and a column in a table.
NAME = re.compile(r"[\w.-]{1,64}")
MAX_PATTERN_LENGTH = 500


def read_families(table: object, origin: str) -> dict[str, list[str]]:
    """Check the table. A lone pattern may stand without its brackets."""
    if not isinstance(table, Mapping):
        raise ConfigError(f'{origin} is a table, with lines such as carts = ["cart:*"]')
    if len(table) > _core.MAX_FAMILIES:
        raise ConfigError(f"{origin} can name {_core.MAX_FAMILIES} families, not {len(table)}")
    return {
        checked_name(name, origin): checked_patterns(patterns, f"{origin}.{name}")
        for name, patterns in table.items()
    }


def checked_name(name: object, origin: str) -> str:
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        rule = "a name is 1 to 64 letters, digits, dots, hyphens and underscores"
        raise ConfigError(f"{origin}: {rule}, not {name!r}")
    return name


def checked_patterns(patterns: object, origin: str) -> list[str]:
    listed: list[Any] = list(patterns) if isinstance(patterns, list | tuple) else [patterns]
    if not listed:
        raise ConfigError(f'{origin} needs at least one key pattern, such as "cart:*"')
    for pattern in listed:
        if not (isinstance(pattern, str) and 0 < len(pattern) <= MAX_PATTERN_LENGTH):
            raise ConfigError(f'{origin}: expected a key pattern such as "cart:*", not {pattern!r}')
    return listed
