"""The Rust core. Private: programs use `memglass.Server`.

Every method that can take long releases the GIL.
"""

from collections.abc import Callable, Sequence
from typing import final

VERSION: str
PROTOCOL_VERSION: str
OPS: list[str]
OUTCOMES: list[str]
REASONS: list[str]
FINDINGS: list[str]
POOL_FINDINGS: list[str]
SEVERITIES: dict[str, str]  # Of each of FINDINGS.

class ServerError(RuntimeError):
    """A server thread panicked. The whole server has stopped."""

class SnapshotError(Exception):
    """A snapshot was not loaded, and the cache is empty. The message gives the cause."""

class StaleSnapshotError(SnapshotError):
    """The file is sound, but too old or dated in the future."""

SNAPSHOT_MAGIC: bytes
FLASH_SIGNATURE: bytes
# Of all that passes between the processes of a live restart.
HANDOVER_VERSION: int

# The store's limits. A pair is the least and the most.
MEMORY_BYTES: tuple[int, int]
ITEM_BYTES: tuple[int, int]
FLASH_BYTES: tuple[int, int]
MAX_FLASH_FILES: int
MAX_HISTORY_PERCENT: int
MAX_FAMILIES: int
MAX_VALUE_BYTES: int

def as_text(bytes: bytes) -> str:
    """Bytes as events spell them, with `%XX` for those that are not safe to show."""

def is_in_memory(fd: int) -> bool:
    """Whether the open file is on a tmpfs or a ramfs."""

@final
class Pattern:
    """A key pattern: `*`, `?`, and a backslash to make the next byte literal."""

    def __new__(cls, glob: bytes) -> Pattern: ...
    def matches(self, key: bytes) -> bool: ...
    def literals(self) -> list[bytes]:
        """What stands before, between and after the wildcards. The first and last can be empty."""

@final
class Families:
    """Learns key families as a server does."""

    def learn(self, keys: Sequence[bytes]) -> None: ...
    def patterns_of(self, keys: Sequence[bytes]) -> list[str]:
        """By what has been learned so far, and as reports spell them."""

@final
class Redaction:
    """What a value of `audit.redact` hides: logins, tokens and the stars of `globs`.

    An empty list hides nothing.
    """

    def __new__(cls, globs: Sequence[bytes] | None) -> Redaction: ...
    def key(self, key: bytes) -> bytes | None:
        """The key as the audit log shows it, or None if neither it nor its value is hidden."""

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

    def lag(self) -> int:
        """The events that wait, in memory or on disk."""

    def waits(self) -> int:
        """The times that events began to wait on disk."""

    def abandon(self) -> int:
        """Close, and turn all that waits into one gap for the next `pull`. Returns its size."""

    def close(self) -> None:
        """Queue nothing more. What is queued can still be pulled."""

@final
class Core:
    """A cache and its server: construct, `listen`, `subscribe`, `start`, `stop`, `close`."""

    def __new__(cls, settings: bytes, users: list[tuple[bytes, bytes]]) -> Core:
        """Read the JSON of `config.core.encode` and the TLS files, or raise ValueError.

        Without users, there is no login. No thread starts.
        """

    def listen(self, fd: int, tag: str | None, tls: bool) -> int:
        """Serve a duplicate of a listening TCP or Unix socket, and return that until the stop."""

    def reload(self, settings: bytes, users: list[tuple[bytes, bytes]]) -> None:
        """Apply the reloadable settings and the users, or raise ValueError and change nothing.

        Login and TLS cannot be turned on or off this way. Connections that are logged in stay so.
        """

    def spill_to(self, fd: int, max_bytes: int) -> None:
        """Once, before `subscribe`: have events spill to a duplicate of this empty file."""

    def attach_flash(self, fds: Sequence[int]) -> None:
        """Once, before any item is stored: use duplicates of these files, at their sizes."""

    def subscribe(
        self,
        name: str,
        keys: Sequence[bytes],
        ops: Sequence[str],
        outcomes: Sequence[str],
        queue_bytes: int,
        wait: bool,
        redaction: Redaction,
    ) -> Subscription:
        """Queue the events that pass every filter; an empty filter passes all.

        With `wait`, what does not fit the queue goes to the spill file, while that has room.
        Raises ValueError for an unknown op or outcome.
        """

    def load_snapshot(
        self, fd: int, max_age_seconds: float, progress: Callable[[int], object]
    ) -> tuple[int, int]:
        """Before `start`: return items (loaded, left out), or raise SnapshotError or OSError.

        `progress` gets the bytes read so far, every few megabytes.
        """

    def start(self) -> None: ...
    def warm_from(self, source: bytes) -> None:
        """Before `start`: read the JSON of `warming.encode_source` and its TLS files."""

    def is_copying(self) -> bool:
        """Whether another process has items that are yet to be copied."""

    def bar_scans(self, on: bool) -> int:
        """Make new dumps and deletions by pattern wait, or not. Returns how many are running."""

    def fork(self, feeds: Sequence[Subscription]) -> tuple[int, int, int, list[int]]:
        """Stop serving, and fork a child that serves from this process's `exec` to `take_over`.

        No thread may be pulling from `feeds`. Returns the child's id, the channel for `take_over`,
        a descriptor that holds the child back until `exec` closes it, and a pipe of events for each
        feed. To go on without `exec`, kill the child and `start`.
        """

    def take_over(self, channel: int, pid: int) -> None:
        """Right before `start`: get that child's clients, and then its items, or raise OSError."""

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
