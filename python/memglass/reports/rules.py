"""The rules in force, and what each has done."""

from base64 import b64encode
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes

from msgspec import Struct, structs

from memglass.client import Client
from memglass.hidden_rules import hidden_patterns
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
    coalesce: float | None = None
    refresh_early: bool = False
    readers: tuple[str, ...] | None = None
    is_hiding: bool = False
    waiting: int = 0
    not_waiting: tuple[str, ...] = ()
    nodes: int = 1
    hidden: dict[str, str] = {}


def fetch(client: Client, key: bytes | None = None) -> list[RuleReport]:
    """Every rule in order, or only the one that `key` comes under."""
    request = b"rules" if key is None else b"rules %b b" % b64encode(key)
    rules = client.records(request, b"RULE", RuleReport)
    hidden = hidden_patterns(rules, unquote_to_bytes)
    return [structs.replace(rule, hidden=it) for rule, it in zip(rules, hidden, strict=True)]


def merge(nodes: Sequence[list[RuleReport]]) -> list[RuleReport]:
    """A rule whose settings differ between nodes has a row for each form."""
    return list(map(joined, grouped(nodes, form_of)))


def joined(rows: Sequence[RuleReport]) -> RuleReport:
    alike = {name: getattr(rows[0], name) for name in ("max_age", "coalesce", "hidden")}
    not_waiting = tuple(sorted({pattern for row in rows for pattern in row.not_waiting}))
    return added(rows, not_waiting=not_waiting, **alike)


def form_of(rule: RuleReport) -> object:
    """A share of memory comes to other bytes on a node of another size, and is still the same."""
    has_limits = rule.max_memory is not None, rule.reserve_memory is not None
    figures = ["bytes", "actions", "waiting", "not_waiting", "hidden"]
    blanks = dict.fromkeys(["max_memory", "reserve_memory", *figures])
    return structs.replace(rule, **blanks), has_limits, tuple(rule.hidden.items())
