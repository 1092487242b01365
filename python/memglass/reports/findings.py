"""What `doctor` reports. docs/events.md defines the fields, under `FINDING`."""

from msgspec import Struct

from memglass.events import StoreEvent


class FamilyFigures(Struct, frozen=True):
    """The family that a `never_read` or `never_hit` is about."""

    hits: int
    bytes: int
    memory_share: float
    is_warming: bool = False


class Failure(Struct, frozen=True):
    """A run of one cause, behind a `failing_client`. The address and the detail are the latest."""

    cause: str
    count: int
    since: float
    time: float
    address: str | None
    detail: str | None


class Deed(Struct, frozen=True):
    """A `store`, a `delete` or a `miss` of a key, on one node of a pool."""

    server: str
    op: str
    writer: str | None
    time: float


class Comparison(Struct, frozen=True):
    """What is behind a finding between nodes. docs/pools.md defines the fields."""

    compared: int
    nodes: dict[str, int]
    is_mutual: bool
    key: str
    here: Deed
    there: Deed
    reader: str | None


class FindingGroup(Struct, frozen=True):
    """The cases of one finding among keys of one pattern, with the latest as the example."""

    finding: str
    pattern: str
    count: int
    example: StoreEvent | None
    severity: str | None = None
    connections: int | None = None
    fill_seconds: float | None = None
    family: FamilyFigures | None = None
    under_rule: str | None = None
    rule_keys: tuple[str, ...] = ()
    holds_state: bool = False
    failures: tuple[Failure, ...] = ()
    remedy: str | None = None
    pool: Comparison | None = None
