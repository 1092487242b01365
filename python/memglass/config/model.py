"""Every setting, with its type and default. docs/configuration.md says what each does.

The Rust core deserializes the settings that it needs by name, and has no defaults of its own.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from memglass import _core
from memglass.config.values import (
    KIB,
    MIB,
    TIB,
    Amount,
    FlashFile,
    Listener,
    Mode,
    Size,
    split_listeners,
)
from memglass.errors import ConfigError, unknown

Port = Annotated[int, Meta(ge=0, le=65535)]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Seconds = Annotated[float, Meta(ge=0, le=1_000_000_000)]

DEFAULT_PORT = 11211
MIN_MEMORY, MAX_MEMORY = map(Size, _core.MEMORY_BYTES)
MIN_ITEM_SIZE, MAX_ITEM_SIZE = map(Size, _core.ITEM_BYTES)
MIN_FLASH_SIZE, MAX_FLASH_SIZE = map(Size, _core.FLASH_BYTES)
MIN_QUEUE_SIZE = Size(256 * KIB)
MAX_QUEUE_SIZE = Size(TIB)


class Table(Struct, frozen=True, kw_only=True):
    pass


class Tls(Table, frozen=True, kw_only=True):
    enabled: bool | None = None
    chain_cert: Path | None = None
    key: Path | None = None
    ca_cert: Path | None = None
    verify_mode: Annotated[int, Meta(ge=0, le=3)] = 0
    min_version: Literal["1.2", "1.3"] = "1.2"

    @property
    def active(self) -> bool:
        """Any TLS setting turns it on, so that a forgotten switch cannot leave a port in clear."""
        return self != Tls() if self.enabled is None else self.enabled


class History(Table, frozen=True, kw_only=True):
    enabled: bool = True
    percent: Annotated[float, Meta(ge=0, le=_core.MAX_HISTORY_PERCENT)] = 3.0
    keys: list[str] = field(default_factory=list)


class Flash(Table, frozen=True, kw_only=True):
    files: list[str] = field(default_factory=list)
    threads: Annotated[int, Meta(ge=1, le=256)] = 8
    item_size: Annotated[int, Meta(ge=0, le=1 << 30)] = 128
    item_age: Annotated[int, Meta(ge=0, le=(1 << 32) - 1)] | None = None
    recache: bool = True
    daily_writes: Size | None = None
    write_wait: Annotated[float, Meta(ge=0, le=10)] = 0.1
    page_cache: bool = False


class Doctor(Table, frozen=True, kw_only=True):
    expected: list[str] = field(default_factory=list)


class Feed(Table, frozen=True, kw_only=True):
    """Which events one consumer gets, and what happens when it falls behind."""

    keys: list[str] = field(default_factory=list)
    ops: list[str] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)
    overflow: Literal["wait", "drop"] = "wait"
    queue_size: Size = Size(16 * MIB)


class Audit(Feed, frozen=True, kw_only=True):
    log: Path | None = None
    value_bytes: Annotated[int, Meta(ge=0, le=_core.MAX_VALUE_BYTES)] = 0
    redact: list[str] | None = None  # Besides logins and tokens. An empty list hides nothing.


class Plugin(Feed, frozen=True, kw_only=True):
    plugin: Any = None  # `module:Class` or an entry point; from Python, a class or an instance too
    options: dict[str, Any] = field(default_factory=dict)


class Rule(Table, frozen=True, kw_only=True):
    name: str = ""
    keys: list[str] = field(default_factory=list)
    mode: Literal["enforce", "report"] = "enforce"
    drop_races: bool = False
    coalesce: Annotated[float, Meta(ge=0.001, le=10)] | None = None
    refresh_early: bool = False
    require_cas: bool = False
    writers: list[str] | None = None
    readers: list[str] | None = None
    max_age: Annotated[int, Meta(ge=1, le=1_000_000_000)] | None = None
    max_memory: Amount | None = None
    reserve_memory: Amount | None = None


class Config(Table, frozen=True, kw_only=True):
    port: Port = DEFAULT_PORT
    listen: list[str] = field(default_factory=list)
    socket: Path | None = None
    socket_mode: Mode = Mode(0o700)
    backlog: Count = 1024
    protocol: Literal["auto", "ascii", "binary"] = "auto"

    memory: Size = Size(64 * MIB)
    max_item_size: Size = Size(MIB)
    evictions: bool = True
    eviction: Literal["learned", "lru"] = "learned"
    compression: bool = True
    cas: bool = True

    threads: Annotated[int, Meta(ge=1, le=256)] = 4
    max_connections: Count = 1024
    requests_per_turn: Count = 512
    idle_timeout: Seconds = 0.0
    stall_timeout: Annotated[float, Meta(ge=0.01, le=1_000_000_000)] = 10.0

    allow_flush: bool = True
    allow_watch: bool = True
    allow_dump: bool = True
    allow_shutdown: bool = False
    auth_file: Path | None = None
    sasl: bool = False
    login_mode: Literal["enforce", "report"] = "enforce"
    read_only_users: list[str] = field(default_factory=list)

    verbosity: Annotated[int, Meta(ge=0, le=100)] = 0
    track_sizes: bool = False
    prefix_delimiter: str | None = None
    metrics_port: Port | None = None
    metrics_host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"

    snapshot: Path | None = None
    snapshot_max_age: Seconds = 600.0
    plugin_stop_timeout: Seconds | None = None
    spill_dir: Path = Path("/var/tmp")
    spill_size: Size | None = None  # The default depends on what spill_dir is on.

    warm_from: Annotated[str, Meta(min_length=1)] | None = None
    warm_rate: Size = Size(32 * MIB)
    warm_user: str | None = None
    warm_password_file: Path | None = None
    warm_tls: bool = False
    warm_tls_ca: Path | None = None
    warm_tls_cert: Path | None = None
    warm_tls_key: Path | None = None
    warm_tls_name: str | None = None

    run_as: Annotated[str, Meta(min_length=1)] | None = None
    daemon: bool = False
    pid_file: Path | None = None
    lock_memory: bool = False
    core_dumps: bool = False

    tls: Tls = field(default_factory=Tls)
    history: History = field(default_factory=History)
    flash: Flash = field(default_factory=Flash)
    doctor: Doctor = field(default_factory=Doctor)
    audit: Audit = field(default_factory=Audit)
    families: dict[str, list[str]] = field(default_factory=dict)
    writers: dict[str, list[str]] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    plugins: list[Plugin] = field(default_factory=list)

    @property
    def listeners(self) -> list[Listener]:
        return [Listener.parse(entry) for entry in split_listeners(self.listen)]


# These change the whole process, so only the `memglass` command applies them.
PROCESS_SETTINGS = ("run_as", "daemon", "pid_file", "lock_memory", "core_dumps")
# These are read before root is given up.
SECRET_FILES = ("auth_file", "tls.chain_cert", "tls.key", "tls.ca_cert")
# A reload applies these to a running server, in Rust's `Server::reload`. The rest need a restart.
RELOADABLE = (
    "memory",
    "auth_file",
    "login_mode",
    "read_only_users",
    "tls.chain_cert",
    "tls.key",
    "tls.ca_cert",
    "writers",
    "doctor.expected",
    "families",
    "rules",
)


def check(config: Config) -> None:
    """Apply the rules that a type cannot state, once every source has had its say."""
    check_size("memory (-m)", config.memory, MIN_MEMORY, MAX_MEMORY)
    largest_item = Size(min(config.memory // 2, MAX_ITEM_SIZE))
    name = "max_item_size (-I), which cannot exceed half of memory (-m),"
    check_size(name, config.max_item_size, MIN_ITEM_SIZE, largest_item)

    delimiter = config.prefix_delimiter
    if delimiter is not None and not (len(delimiter) == 1 and delimiter.isascii()):
        raise ConfigError(f"prefix_delimiter (-D) must be one ASCII character, not {delimiter!r}")
    if config.sasl and not config.auth_file:
        raise ConfigError("sasl (-S) needs a password file: give -Y FILE or MEMCACHED_SASL_PWDB")
    if config.read_only_users and not config.auth_file:
        raise ConfigError("read_only_users needs a password file: give -Y FILE or auth_file")

    check_tls(config)
    check_warming(config)
    check_flash(config)
    check_expected(config.doctor.expected)
    if config.spill_size:
        check_size("spill_size, unless 0,", config.spill_size, MIN_QUEUE_SIZE, MAX_QUEUE_SIZE)
    check_feed("audit", config.audit)
    for entry in config.plugins:
        if entry.plugin in (None, ""):
            raise ConfigError('each entry of plugins needs plugin = "module:Class"')
        check_feed(f"plugin {entry.plugin}", entry)


def check_size(name: str, size: Size, least: Size, most: Size) -> None:
    if not least <= size <= most:
        # As small as this, it was most likely meant as MiB, which is how -m reads it.
        hint = '; a bare number is bytes, so add a unit: "512m"' if 0 < size < least // 8 else ""
        raise ConfigError(f"{name} must be from {least} to {most}, not {size}{hint}")


def check_tls(config: Config) -> None:
    tls = config.tls
    if not tls.active:
        if any(listener.notls for listener in config.listeners):
            raise ConfigError("a notls: listener (-l) needs TLS to be on (-Z)")
    elif not tls.chain_cert:
        raise ConfigError("TLS (-Z) needs a certificate: -o ssl_chain_cert=FILE or tls.chain_cert")
    elif tls.verify_mode >= 2 and not tls.ca_cert:
        raise ConfigError("ssl_verify_mode 2 or 3 needs a CA: -o ssl_ca_cert=FILE or tls.ca_cert")
    elif config.socket:
        raise ConfigError("TLS (-Z) needs a TCP listener, and a Unix socket (-s) turns TCP off")


def check_warming(config: Config) -> None:
    check_size("warm_rate", config.warm_rate, Size(KIB), Size(TIB))
    if bool(config.warm_user) != bool(config.warm_password_file):
        raise ConfigError("warm_user and warm_password_file need each other")
    if config.warm_tls_key and not config.warm_tls_cert:
        raise ConfigError("warm_tls_key needs warm_tls_cert")


def check_flash(config: Config) -> None:
    files = [FlashFile.parse(entry) for entry in config.flash.files]
    if not files:
        return
    for file in files:
        check_size(f"the size of {file.path}", file.size, MIN_FLASH_SIZE, MAX_FLASH_SIZE)
    total = Size(sum(file.size for file in files))
    check_size("the size of all flash files", total, MIN_FLASH_SIZE, MAX_FLASH_SIZE)
    if len(files) > _core.MAX_FLASH_FILES:
        raise ConfigError(f"there can be {_core.MAX_FLASH_FILES} flash files, not {len(files)}")
    paths = [file.path for file in files] + [config.snapshot, config.audit.log]
    for file in files:
        if paths.count(file.path) > 1:
            raise ConfigError(f"{file.path} is a flash file, and cannot be named a second time")
    if not config.evictions:
        raise ConfigError("flash (ext_path) evicts when it is full, so it cannot be used with -M")
    if config.flash.daily_writes is not None:
        check_size("flash.daily_writes", config.flash.daily_writes, Size(MIB), Size(1024 * TIB))


def check_expected(entries: list[str]) -> None:
    known = [*_core.FINDINGS, *_core.POOL_FINDINGS]
    for entry in entries:
        finding = entry.partition(":")[0]
        if finding not in ("*", *known):
            raise ConfigError(f"doctor.expected: {unknown('finding', finding, known)}")


def check_feed(name: str, feed: Feed) -> None:
    check_size(f"{name}: queue_size", feed.queue_size, MIN_QUEUE_SIZE, MAX_QUEUE_SIZE)
    filters = ("op", feed.ops, _core.OPS), ("outcome", feed.outcomes, _core.OUTCOMES)
    for kind, wanted, known in filters:
        for word in wanted:
            if word not in known:
                raise ConfigError(f"{name}: {unknown(kind, word, known)}")
