"""The rules in force, and what each has done."""

from base64 import b64encode
from collections.abc import Sequence

from msgspec import Struct, structs

from memglass.client import Client
from memglass.reports.merging import added, grouped


class RuleReport(Struct, frozen=True):
    """docs/rules.md defines the fields. Amounts of memory are in bytes."""

    name: str
    keys: tuple[str, ...]
    mode: str
    drop_races: bool
    require_cas: bool
    writers: tuple[str, ...] | None
    max_age: int | None
    max_memory: int | None
    reserve_memory: int | None
    bytes: int | None
    actions: dict[str, int]
    nodes: int = 1


def fetch(client: Client, key: bytes | None = None) -> list[RuleReport]:
    """Every rule in order, or only the one that `key` comes under."""
    request = b"rules" if key is None else b"rules %b b" % b64encode(key)
    return client.records(request, b"RULE", RuleReport)


def merge(nodes: Sequence[list[RuleReport]]) -> list[RuleReport]:
    """A rule whose settings differ between nodes has a row for each form."""
    return [added(rows, max_age=rows[0].max_age) for rows in grouped(nodes, form_of)]


def form_of(rule: RuleReport) -> object:
    """A share of memory comes to other bytes on a node of another size, and is still the same."""
    has_limits = rule.max_memory is not None, rule.reserve_memory is not None
    bare = structs.replace(rule, max_memory=None, reserve_memory=None, bytes=None, actions=None)
    return bare, has_limits
