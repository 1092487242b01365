"""Which changes a running server takes from its configuration, and which need a restart."""

from operator import attrgetter
from typing import TypeVar

import msgspec

from memglass.config.build import types_of
from memglass.config.model import RELOADABLE, Config, Table, check
from memglass.config.rules import check_rules

T = TypeVar("T", bound=Table)


def apply_reloadable(running: Config, wanted: Config) -> Config:
    for key in RELOADABLE:
        running = replaced(running, key, attrgetter(key)(wanted))
    check(running)
    check_rules(running)
    return running


def differences(running: Config, wanted: Config) -> list[str]:
    return [key for key in types_of(Config) if attrgetter(key)(running) != attrgetter(key)(wanted)]


def replaced(table: T, key: str, value: object) -> T:
    name, dotted, rest = key.partition(".")
    new = replaced(getattr(table, name), rest, value) if dotted else value
    return msgspec.structs.replace(table, **{name: new})
