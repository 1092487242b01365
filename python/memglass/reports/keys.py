"""What each key family holds, and how well it serves its readers."""

from collections.abc import Sequence

from msgspec import Struct

from memglass.client import Client
from memglass.reports.merging import added, grouped


class FamilyReport(Struct, frozen=True):
    """docs/keys.md defines the fields. The figures of several servers can be added up."""

    pattern: str
    name: str | None
    items: int
    bytes: int
    compressed_items: int
    saved_bytes: int
    hits: int
    misses: int
    miss_reasons: dict[str, int]
    bytes_sent: int
    writes: int
    writes_read: int
    writers: dict[str, int]
    expiries: int
    evictions: int
    evicted_age_seconds: float
    fills: int = 0
    fill_seconds: float = 0.0
    flash_items: int = 0
    flash_bytes: int = 0


def fetch(client: Client) -> list[FamilyReport]:
    """The family that takes the most memory first."""
    return client.records(b"keys", b"FAMILY", FamilyReport)


def merge(nodes: Sequence[list[FamilyReport]]) -> list[FamilyReport]:
    families = map(added, grouped(nodes, lambda family: (family.pattern, family.name)))
    return sorted(families, key=lambda family: (-family.bytes, -family.hits - family.misses))
