"""Joining the rows that several nodes report about the same thing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct, structs

T = TypeVar("T")
S = TypeVar("S", bound=Struct)


def grouped(nodes: Iterable[Iterable[T]], identity: Callable[[T], Hashable]) -> list[list[T]]:
    """The rows of all nodes, with those of the same identity together."""
    groups: defaultdict[Hashable, list[T]] = defaultdict(list)
    for rows in nodes:
        for row in rows:
            groups[identity(row)].append(row)
    return list(groups.values())


def added(rows: Sequence[S], **others: object) -> S:
    """Add up the numbers and the dicts of counts. `others`, or the first row, gives the rest."""
    sums: dict[str, object] = {}
    for name in set(rows[0].__struct_fields__) - set(others):
        values = [value for row in rows if (value := getattr(row, name)) is not None]
        if values and type(values[0]) in (int, float):
            sums[name] = sum(values)
        elif values and isinstance(values[0], dict):
            counts: Counter[str] = Counter()
            for value in values:
                counts.update(value)
            sums[name] = dict(counts)
    return structs.replace(rows[0], **sums, **others)
