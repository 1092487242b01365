"""The configuration file and the environment, and the TOML that `memglass config` prints."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from memglass.config.build import Assignment, assignments, build, is_list, types_of
from memglass.config.model import Config, Table
from memglass.config.values import Amount, Mode, Size
from memglass.errors import ConfigError, trying_to, unknown

PREFIX = "MEMGLASS_"

NOT_SETTINGS = re.compile(
    r"""
    CONFIG | SERVER | USERNAME | PASSWORD | DASHBOARD_TOKEN  # read by the commands themselves
    | TEST_.*
    | (.*_)? (  # set by Kubernetes and by Docker links, for a service
        SERVICE_HOST | SERVICE_PORT(_.*)? | PORT_\d+_(TCP|UDP|SCTP)(_.*)? | NAME | ENV_.*
    )
    """,
    re.VERBOSE,
)
SERVICE_LINK = re.compile(r"(tcp|udp|sctp)://")

SECRET_NAME = re.compile(r"pass|pwd|secret|token|credential|auth|(api|access|private).?key", re.I)
SECRET_VALUE = re.compile(r"://[^/\s]*:.*@|(password|pwd|secret|token) *=", re.I)
HIDDEN = "(hidden)"


def working_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # It has been removed, which matters only to a relative path.
        return Path()


@dataclass(frozen=True)
class Sources:
    """Where the settings come from, kept so that a reload can read them again."""

    file: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    overrides: Sequence[Assignment] = ()  # Flags, or the keywords of `Server`.
    # Relative paths start here, even after a daemon has left it.
    directory: Path = field(default_factory=working_directory)
    _piped: dict[Path, list[Assignment]] = field(default_factory=dict)

    @property
    def is_piped(self) -> bool:
        return bool(self._piped)

    def load(self) -> Config:
        given = [
            *(self._read(self.file) if self.file else ()),
            *from_environment(self.environment),
            *self.overrides,
        ]
        sasl = [value for key, value, _ in given if key == "sasl"]
        passwords = self.environment.get("MEMCACHED_SASL_PWDB")
        if passwords and sasl and str(sasl[-1]).lower() in ("true", "1"):
            given.insert(0, Assignment("auth_file", passwords, "MEMCACHED_SASL_PWDB"))
        return build(given, self.directory)

    def _read(self, file: Path) -> list[Assignment]:
        """A pipe, as in `--config <(...)`, can be read only once, so its settings are kept."""
        if file in self._piped:
            return self._piped[file]
        path = self.directory / file
        given = list(from_file(path, str(file)))
        if not path.is_file():
            self._piped[file] = given
        return given


def from_file(path: Path, file: str) -> Iterator[Assignment]:
    try:
        with trying_to(f"read {file}"):
            text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise ConfigError(f"{file} is not UTF-8 text") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}{advice(text, error)}") from error
    return assignments(document, f"{file}: ")


def advice(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The likely cause of a syntax error. The line is not quoted, since it may hold a password."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    if line.startswith("-"):
        return (
            "; memcached's flags go on the command line, and `memglass config` turns them to TOML"
        )
    if odd := re.search("[\u00a0\u200b\u2018\u2019\u201c\u201d]", line):
        return f"; the line has a {unicodedata.name(odd[0]).lower()}, as pasted text often does"
    if re.match(r"""[^=]+=[\s\[]*[^\s\["'{]""", line) and "overwrite" not in str(error):
        return '; text, sizes and addresses need quotes, as in "512m"'
    return ""


def from_environment(environment: Mapping[str, str]) -> Iterator[Assignment]:
    types = types_of(Config)
    keys = {PREFIX + key.upper().replace(".", "_"): key for key in types}
    for name, value in environment.items():
        if not name.startswith(PREFIX) or NOT_SETTINGS.fullmatch(name.removeprefix(PREFIX)):
            continue
        if name.endswith("_PORT") and SERVICE_LINK.match(value):
            continue
        if name not in keys:
            raise ConfigError(unknown("variable", name, [*keys, f"{PREFIX}CONFIG"]))
        if value := value.strip():
            key = keys[name]
            has_items = key == "plugins" or is_list(types[key])
            items = [item for part in value.split(",") if (item := part.strip())]
            yield Assignment(key, items if has_items else value, name)


def as_toml(config: Config) -> str:
    import tomli_w  # A running server has no use for it.

    return tomli_w.dumps(document_of(config))


def document_of(table: Table) -> dict[str, object]:
    return {
        key: without_secrets(value) if key == "options" else plain(value)
        for key, value in msgspec.structs.asdict(table).items()
        # After `rules = []`, TOML would refuse a [[rules]] that is pasted in.
        if value is not None and (key, value) != ("rules", [])
    }


def plain(value: object) -> object:
    match value:
        case Table():
            return document_of(value)
        case list():
            return [plain(item) for item in value]
        case Size() | Amount() | Mode() | Path():
            return str(value)
        case _:
            return value


def without_secrets(value: object) -> object:
    """A plugin's options are the only settings that can hold a password."""
    match value:
        case dict():
            return {
                name: HIDDEN if SECRET_NAME.search(name) else without_secrets(item)
                for name, item in value.items()
            }
        case list():
            return [without_secrets(item) for item in value]
        case str() if SECRET_VALUE.search(value):
            return HIDDEN
        case _:
            return value
