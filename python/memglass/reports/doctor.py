"""The mistakes that a server has seen."""

from msgspec import Struct

from memglass.client import Client
from memglass.events import StoreEvent


class FindingGroup(Struct, frozen=True):
    """The cases of one finding among keys of one pattern, with the latest as the example."""

    finding: str
    pattern: str
    count: int
    example: StoreEvent


def fetch(client: Client) -> list[FindingGroup]:
    """Largest group first."""
    return client.records(b"doctor", b"FINDING", FindingGroup)
