"""The Rust core. Private: programs use `memglass.Server`.

Every method that can take long releases the GIL.
"""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias, TypedDict, final

VERSION: str
PROTOCOL_VERSION: str
OPS: list[str]
OUTCOMES: list[str]
REASONS: list[str]
FINDINGS: list[str]

class ServerError(RuntimeError):
    """A server thread panicked. The whole server has stopped."""

class SnapshotError(Exception):
    """A snapshot was not loaded, and the cache is empty. The message gives the cause."""

class StaleSnapshotError(SnapshotError):
    """The file is sound, but too old or dated in the future."""

SNAPSHOT_MAGIC: bytes

Protocol: TypeAlias = Literal["auto", "ascii", "binary"]

class TlsSettings(TypedDict):
    chain_cert: str
    key: str
    ca_cert: str | None
    verify_mode: int  # 0 none, 1 request, 2 and 3 require a client certificate
    min_version: Literal["1.2", "1.3"]

class Settings(TypedDict):
    memory_bytes: int  # at least 2 MiB
    max_item_bytes: int  # 1 KiB to half of memory_bytes, and at most 1 GiB
    evictions: bool
    cas: bool
    threads: int
    max_connections: int
    requests_per_turn: int
    backlog: int  # only reported; the caller has already called listen()
    protocol: Protocol
    idle_timeout_seconds: float  # 0 is never
    stall_timeout_seconds: float
    verbosity: int
    allow_flush: bool
    allow_watch: bool
    allow_dump: bool
    allow_shutdown: bool
    track_sizes: bool
    detail_enabled: bool
    prefix_delimiter: int  # one byte
    history_percent: float  # 0 (off) to 25
    history_keys: list[bytes]  # glob patterns; empty is every key
    value_bytes: int  # at most 4096
    users: list[tuple[bytes, bytes]]  # empty is no login
    sasl: bool  # only reported: with users, both kinds of login work
    tls: TlsSettings | None

@final
class Subscription:
    """One bounded queue of events, for one consumer."""

    def pull(self, timeout_seconds: float) -> tuple[int, int, bytes] | None:
        """Take the next batch as `(missed, count, json_lines)`, or None if there is none in time.

        `missed` events were lost just before the `count` events of this batch; either can be 0.
        A part-filled batch is handed over within 20 ms, and at once if the timeout is 0.
        """

    def report_lost(self, count: int) -> None:
        """Count events that were pulled but not dealt with, so that stats show them as missed."""

    def close(self) -> None:
        """Queue nothing more, and make no writer wait. What is queued can still be pulled."""

@final
class Core:
    """A cache and its server: construct, `listen`, `subscribe`, `start`, `stop`, `close`."""

    def __new__(cls, settings: Settings) -> Core:
        """Check the settings and read the TLS files, or raise ValueError. Starts no thread."""

    def listen(self, fd: int, tag: str | None, tls: bool) -> None:
        """Serve a duplicate of a listening TCP or Unix socket. The caller closes its own."""

    def reload(self, users: list[tuple[bytes, bytes]]) -> None:
        """Replace the users and read the TLS files again, or raise ValueError and change nothing.

        Login cannot be turned on or off this way. Connections that are logged in stay so.
        """

    def subscribe(
        self,
        name: str,
        keys: Sequence[bytes],
        ops: Sequence[str],
        outcomes: Sequence[str],
        queue_bytes: int,
        wait: bool,
    ) -> Subscription:
        """Queue the events that pass every filter; an empty filter passes all.

        With `wait`, pipelines wait once the queue is a quarter full, and all writers at half.
        Raises ValueError for an unknown op or outcome.
        """

    def load_snapshot(
        self, fd: int, max_age_seconds: float, progress: Callable[[int], object]
    ) -> tuple[int, int]:
        """Before `start`: return items (loaded, left out), or raise SnapshotError or OSError.

        `progress` gets the bytes read so far, every few megabytes.
        """

    def start(self) -> None: ...
    def wait(self, timeout_seconds: float) -> bool:
        """Wait for the server to stop: by `stop`, the `shutdown` command or a panic."""

    def stop(self) -> None:
        """End every thread and close every socket. Raises ServerError after a panic."""

    def save_snapshot(self, fd: int, progress: Callable[[int], object]) -> int:
        """After a clean `stop`: write every live item and return their number, or raise OSError.

        `progress` gets the bytes written so far, every few megabytes. The caller syncs the file.
        """

    def close(self) -> None:
        """Stop if need be, and free the cache. Later calls but `close` raise RuntimeError."""

    def stats(self, group: str = "") -> dict[str, str]:
        """What `stats <group>` answers. Raises ValueError for an unknown group."""

    def take_log(self) -> list[tuple[int, str]]:
        """Take the lines logged since the last call, each with its `logging` level."""

    def advance(self, seconds: float) -> None:
        """Move the clock forward, and remove what has expired before returning."""

    def panic_in_worker(self) -> None:
        """Make a worker panic, to test what follows."""
