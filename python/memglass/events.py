"""What a plugin receives. docs/events.md defines each field."""

from urllib.parse import unquote_to_bytes

from msgspec import Struct


class PreviousItem(Struct, frozen=True, gc=False):
    """The live item that an operation found, or the one that was evicted or expired."""

    writer: str | None
    flags: int
    ttl: int
    size: int
    cas: int
    age: float


class RuleAction(Struct, frozen=True, gc=False):
    """What a rule did about an event or, if its mode is `report`, would have done."""

    name: str
    action: str
    mode: str


class StoreEvent(Struct, frozen=True, gc=False, kw_only=True):
    """One attempt to change the store, or one eviction or expiry."""

    seq: int
    time: float
    op: str
    key: str | None
    outcome: str
    reason: str | None = None
    writer: str | None = None
    address: str | None = None
    flags: int | None = None
    ttl: int | None = None
    size: int | None = None
    cas: int | None = None
    previous: PreviousItem | None = None
    findings: tuple[str, ...] = ()
    rule: RuleAction | None = None
    value: str | None = None

    @property
    def key_bytes(self) -> bytes | None:
        """The key exactly as the client sent it."""
        return None if self.key is None else unquote_to_bytes(self.key)

    @property
    def value_bytes(self) -> bytes | None:
        """As much of the value as `audit.value_bytes` asks for."""
        return None if self.value is None else unquote_to_bytes(self.value)
