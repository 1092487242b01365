"""The mistakes that a server has seen."""

from msgspec import Struct

from memglass.client import Client
from memglass.events import StoreEvent


class FamilyFigures(Struct, frozen=True):
    """The family that a `never_read` or `never_hit` is about."""

    hits: int
    bytes: int
    memory_share: float


class FindingGroup(Struct, frozen=True):
    """The cases of one finding among keys of one pattern, with the latest as the example."""

    finding: str
    pattern: str
    count: int
    example: StoreEvent | None
    severity: str | None = None
    connections: int | None = None
    family: FamilyFigures | None = None


def fetch(client: Client, seconds: int | None = None) -> list[FindingGroup]:
    """The worst first, and only those of the last `seconds` if they are given."""
    request = b"doctor" if seconds is None else b"doctor %d" % seconds
    return client.records(request, b"FINDING", FindingGroup)
