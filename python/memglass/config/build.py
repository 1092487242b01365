"""Turn untyped values into a `Config`, with errors that say where each value came from."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from memglass.config.families import read_families
from memglass.config.model import (
    Audit,
    Config,
    Doctor,
    Flash,
    History,
    Plugin,
    Rule,
    Table,
    Tls,
    check,
)
from memglass.config.rules import check_rule, check_rules
from memglass.config.values import Amount, FlashFile, Listener, Mode, Size, split_listeners
from memglass.config.writers import read_writers
from memglass.errors import ConfigError, unknown

TABLES: dict[str, type[Table]] = {
    "tls": Tls,
    "history": History,
    "flash": Flash,
    "doctor": Doctor,
    "audit": Audit,
}
# The keys of these tables are names that the user chooses.
NAMING_TABLES = {"families": read_families, "writers": read_writers}


class Assignment(NamedTuple):
    key: str  # `port` or `tls.key`
    value: object
    origin: str  # as the user wrote it: `-p`, `MEMGLASS_PORT` or `memglass.toml: port`


@cache
def types_of(table: type[Table]) -> dict[str, Any]:
    """The type of each key, with the keys of inner tables dotted."""
    types: dict[str, Any] = {}
    for field in msgspec.structs.fields(table):
        if inner := TABLES.get(field.name):
            types |= {f"{field.name}.{key}": kind for key, kind in types_of(inner).items()}
        else:
            types[field.name] = field.type
    return types


def assignments(values: Mapping[str, object], source: str = "") -> Iterator[Assignment]:
    """Flatten a TOML document, or the keywords of `Server`."""
    for key, value in values.items():
        if key not in TABLES:
            if key not in types_of(Config):
                raise ConfigError(source + unknown_key(key, value))
            yield Assignment(key, value, source + key)
        elif isinstance(value, Mapping):
            yield from assignments({f"{key}.{name}": value[name] for name in value}, source)
        else:
            example = next(iter(types_of(TABLES[key])))
            raise ConfigError(f"{source}{key} is a table, with keys such as {key}.{example}")


def unknown_key(key: str, value: object) -> str:
    if isinstance(value, Mapping):
        return unknown("table", key, [*TABLES, *NAMING_TABLES, "rules", "plugins"])
    # A right name in the wrong table is nearer than any likeness of spelling.
    name = key.rpartition(".")[2]
    elsewhere = [known for known in types_of(Config) if known.rpartition(".")[2] == name]
    return unknown("setting", key, elsewhere or types_of(Config)) + placement_hint(name)


def placement_hint(name: str) -> str:
    """In TOML, a line added at the end of a file falls into the last table."""
    return " (general settings go above the first table)" if name in types_of(Config) else ""


def build(given: Iterable[Assignment], directory: Path) -> Config:
    """The last assignment to a key wins, except that plugins add up. Paths start at `directory`."""
    tables: dict[str, dict[str, Any]] = {name: {} for name in ("", *TABLES)}
    plugins: list[Plugin] = []
    for key, value, origin in given:
        if key == "plugins":
            named = [entry.plugin for entry in plugins]
            for entry in as_list(value):
                # Naming a plugin again must not run it twice, the second time with no options.
                if not (isinstance(entry, str) and entry in named):
                    plugins.append(plugin(entry, origin, directory))
            continue
        if key == "rules":
            tables[""][key] = rules(value, origin, directory)
            continue
        if read := NAMING_TABLES.get(key):
            tables[""][key] = read(value, origin)
            continue
        if key == "tls.min_version" and isinstance(value, float):
            value = str(value)
        table, _, name = key.rpartition(".")
        tables[table][name] = convert(value, types_of(Config)[key], origin, directory)
        if key == "listen":
            for entry in split_listeners(tables[table][name]):
                with blaming(origin, entry):
                    Listener.parse(entry)
        if key == "flash.files":
            tables[table][name] = [flash_file(it, origin, directory) for it in tables[table][name]]
    tables[""] |= {name: table(**tables[name]) for name, table in TABLES.items()}
    config = Config(**tables[""], plugins=plugins)
    check(config)
    check_rules(config)
    return config


def flash_file(entry: str, origin: str, directory: Path) -> str:
    with blaming(origin, entry):
        file = FlashFile.parse(entry)
    return str(FlashFile(directory / file.path.expanduser(), file.size))


def plugin(entry: object, origin: str, directory: Path) -> Plugin:
    if not isinstance(entry, Mapping):
        return Plugin(plugin=entry)
    types = types_of(Plugin)
    fields: dict[str, Any] = {}
    for key, value in entry.items():
        if key not in types:
            raise ConfigError(f"{origin}: {unknown('key', key, types)}{placement_hint(key)}")
        if key == "options" and not isinstance(value, Mapping):
            # The value is not quoted, since it may be a password.
            raise ConfigError(f"{origin}.options: expected a table")
        fields[key] = convert(value, types[key], f"{origin}.{key}", directory)
    return Plugin(**fields)


def rules(entries: object, origin: str, directory: Path) -> list[Rule]:
    if not (isinstance(entries, list | tuple) and all(isinstance(it, Mapping) for it in entries)):
        raise ConfigError(f"{origin} is a list of tables, each of which begins with [[rules]]")
    return [
        rule(
            entry,
            f"{origin.removesuffix('rules')}rule {entry.get('name') or f'number {number}'}",
            directory,
        )
        for number, entry in enumerate(entries, 1)
    ]


def rule(entry: Mapping[str, object], origin: str, directory: Path) -> Rule:
    types = types_of(Rule)
    fields: dict[str, Any] = {}
    for key, value in entry.items():
        if key not in types:
            raise ConfigError(f"{origin}: {unknown('key', key, types)}{placement_hint(key)}")
        fields[key] = convert(value, types[key], f"{origin}: {key}", directory)
    read = Rule(**fields)
    check_rule(read, origin)
    return read


def is_list(kind: object) -> bool:
    return kind in (list[str], list[str] | None)


def as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def convert(value: object, kind: object, origin: str, directory: Path) -> object:
    with blaming(origin, value):
        try:
            wanted = as_list(value) if is_list(kind) and value is not None else value
            return msgspec.convert(wanted, kind, strict=False, dec_hook=partial(parse, directory))
        except msgspec.ValidationError as error:
            raise error.__cause__ or ValueError(expected(inspect.type_info(kind))) from None


@contextmanager
def blaming(origin: str, value: object) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{origin}: {error}") from None
    except ValueError as error:
        raise ConfigError(f"{origin}: {error}, not {value!r}") from None


def parse(directory: Path, kind: type, value: object) -> object:
    if kind is Size:
        return Size.parse(str(value))
    if kind is Amount:
        return Amount.parse(str(value))
    if kind is Mode:
        return Mode.parse(value)
    if not isinstance(value, str | os.PathLike) or value == "" or "\0" in str(value):
        raise ValueError("expected a path")
    return directory / os.path.expanduser(value)  # noqa: PTH111


def expected(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType(types=(present, _)):
            return expected(present)
        case inspect.IntType(ge=least, le=most):
            return f"expected a whole number from {least} to {most}"
        case inspect.FloatType(ge=least, le=most):
            return f"expected a number from {least} to {most}"
        case inspect.LiteralType(values=values):
            return "expected " + " or ".join(f'"{value}"' for value in values)
        case inspect.BoolType():
            return "expected true or false"
        case inspect.ListType():
            return "expected a list of strings"
        case _:
            return "expected a string"
