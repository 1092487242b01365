"""The rules that would stop findings, as TOML to paste."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from msgspec import structs

from memglass import _core
from memglass.config.core import key_patterns
from memglass.config.model import LOGIN_KEYS
from memglass.config.rules import MAX_RESERVED_PERCENT
from memglass.reports.findings import FindingGroup

RACES = {"stale_fill", "lost_update", "blind_overwrite"}
DAY_SECONDS = 86400
RESERVE_PERCENT = 20
MAX_CAP_PERCENT = 5
NAME_LENGTH = 50
CAVEATS = {
    "drop_races": "only for data that can be rebuilt",
    "writers": "list everyone who should change these keys",
}


@dataclass
class Draft:
    """A key comes under one rule only, so all findings on a pattern get the same one."""

    pattern: str
    existing: str | None
    findings: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)

    def as_toml(self, name: str) -> str:
        lines = [f"# Stops {', '.join(dict.fromkeys(self.findings))}."]
        if self.existing:
            lines.append(f'# Add to the rule {self.existing}, and take out any mode = "report":')
        else:
            lines += ["[[rules]]", f'name = "{name}"', f"keys = [{quoted(self.pattern)}]"]
        for key, value in self.settings.items():
            lines.append(f"{key} = {value}" + (f"  # {CAVEATS[key]}" if key in CAVEATS else ""))
        return "\n".join(lines)


def with_remedies(groups: Sequence[FindingGroup], taken: Sequence[str] = ()) -> list[FindingGroup]:
    """Give a `remedy` to each group that a rule can stop. No new rule gets a name in `taken`."""
    drafts: dict[str, Draft] = {}
    evicted = sum(group.finding == "write_after_eviction" for group in groups)
    reserve = min(RESERVE_PERCENT, MAX_RESERVED_PERCENT / max(evicted, 1))
    places = []
    for group in groups:
        pattern, setting = pattern_of(group), setting_for(group, reserve)
        places.append(pattern and setting and f"{group.under_rule} {pattern}")
        if pattern and setting and (place := places[-1]):
            draft = drafts.setdefault(place, Draft(pattern, group.under_rule))
            draft.findings.append(group.finding)
            draft.settings.setdefault(*setting)

    names, texts = set(taken), {}
    for place, draft in drafts.items():
        if "reserve_memory" in draft.settings:  # Which might be above it.
            draft.settings.pop("max_memory", None)
        name = next(name for name in names_for(draft.pattern) if name not in names)
        names.add(name)
        texts[place] = draft.as_toml(name)
    return [
        structs.replace(group, remedy=texts.get(place or ""))
        for group, place in zip(groups, places, strict=True)
    ]


def in_order(groups: Sequence[FindingGroup]) -> list[str]:
    """Each remedy once, and the narrowest first, since the first rule that matches applies."""
    by_width = sorted(groups, key=lambda group: -len((pattern_of(group) or "").replace("*", "")))
    return list(dict.fromkeys(group.remedy for group in by_width if group.remedy))


def setting_for(group: FindingGroup, reserve_percent: float) -> tuple[str, str] | None:
    example = group.example
    match group.finding:
        # Dropping a login would log its user out.
        case finding if finding in RACES and not (example and is_login(example.key_bytes)):
            return "drop_races", "true"
        case "flags_changed" if example and example.previous and example.previous.writer:
            return "writers", f"[{quoted(readable(example.previous.writer))}]"
        case "ttl_kept_alive" if example and example.ttl:
            return "max_age", str(example.ttl)
        case "far_future":
            return "max_age", str(DAY_SECONDS)
        case "write_after_eviction":
            return "reserve_memory", f'"{int(reserve_percent * 10) / 10:g}%"'
        case "never_read" | "never_hit" if group.family:
            half = int(group.family.memory_share * 100 / 2)
            return "max_memory", f'"{min(max(half, 1), MAX_CAP_PERCENT)}%"'
    return None


def is_login(key: bytes | None) -> bool:
    return _core.Redaction(key_patterns(list(LOGIN_KEYS))).key(key or b"") is not None


def pattern_of(group: FindingGroup) -> str | None:
    """`*` stands for keys that have nothing in common, and a rule for them would take every key."""
    if group.pattern != "*":
        return readable(group.pattern)
    key = group.example and group.example.key
    return readable(re.sub(r"[*?\\]", r"\\\g<0>", key)) if key else None


def readable(escaped: str) -> str:
    """Undo the server's escapes. What a terminal cannot show becomes a `?` for each byte."""
    text = unquote_to_bytes(escaped).decode(errors="surrogateescape")
    return "".join(
        it if it.isprintable() else "?" * len(it.encode(errors="surrogateescape")) for it in text
    )


def quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def names_for(pattern: str) -> Iterator[str]:
    words = re.findall(r"[A-Za-z][A-Za-z0-9_]*", pattern)
    name = "-".join(words)[:NAME_LENGTH] or "keys"
    yield name
    yield from (f"{name}-{number}" for number in range(2, 1 << 16))
