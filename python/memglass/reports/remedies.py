"""The rules that would stop findings, as TOML to paste. None may harm an application."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from msgspec import structs

from memglass.reports.findings import FindingGroup
from memglass.reports.rules import RuleReport

# The settings that stop each finding. A `lost_update` has none, since it shows that its keys hold
# state. Nor has `ttl_kept_alive`, which is also what a heartbeat looks like, or `flags_changed`,
# since the server cannot tell which writer is right.
SETTINGS = {
    "stale_fill": ["drop_races"],
    "blind_overwrite": ["drop_races"],
    "stampede": ["coalesce", "refresh_early"],
    "far_future": ["max_age"],
    "write_after_eviction": ["reserve_memory"],
    "never_read": ["max_memory"],
    "never_hit": ["max_memory"],
}
# What to make sure of before a setting is enforced.
CONDITIONS = {
    "drop_races": "only if a miss rebuilds these values",
    "coalesce": "only if every client's and proxy's timeout is longer",
    "refresh_early": "only if a miss rebuilds these values",
    "max_age": "only if a miss rebuilds these values",
    "max_memory": "only if nobody needs the older items",
    "reserve_memory": "the other keys get this much less",
}
DAY_SECONDS = 86400
# For fills that take up to so long, a wait that covers two, since the first may be dropped as
# stale. A longer one would come too near Dalli's default timeout of a second.
WAITS = {0.2: 0.5, 0.4: 0.9}
RESERVE_PERCENT = 20
ALL_RESERVES_PERCENT = 40
MAX_CAP_PERCENT = 5
NAME_LENGTH = 50
PLAIN_WORD = re.compile("[A-Za-z][a-z]{0,14}")


@dataclass
class Draft:
    """A key comes under one rule only, so all findings on the same keys get the same one."""

    keys: tuple[str, ...]
    existing: str | None
    findings: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)

    def as_toml(self, name: str) -> str:
        stops = f"# Stops {', '.join(dict.fromkeys(self.findings))}."
        keys = f"keys = [{', '.join(quoted(readable(glob)) for glob in self.keys)}]"
        settings = [f"{key} = {value}  # {CONDITIONS[key]}" for key, value in self.settings.items()]
        if self.existing:
            # A rule before it, even in report mode, would take these keys out of its care.
            return "\n".join(
                [
                    stops,
                    f"# The rule {self.existing} has these keys, and a key has only one rule.",
                    "# If it is in report mode and has no other keys, see that it has:",
                    *(f"#   {line}" for line in settings),
                    "# Otherwise a change to it acts at once, and should be only for",
                    f"#   {keys}",
                ]
            )
        mode = 'mode = "report"  # take this line out to enforce the rule'
        return "\n".join([stops, "[[rules]]", f'name = "{name}"', keys, mode, *settings])


def with_remedies(groups: Sequence[FindingGroup], taken: Sequence[str] = ()) -> list[FindingGroup]:
    """Give a `remedy` to each group that a rule can stop. No new rule gets a name in `taken`."""
    evicted = sum(group.finding == "write_after_eviction" for group in groups)
    reserve = min(RESERVE_PERCENT, ALL_RESERVES_PERCENT / max(evicted, 1))
    drafts: dict[tuple[str, ...], Draft] = {}
    for group in filter(is_remediable, groups):
        draft = drafts.setdefault(group.rule_keys, Draft(group.rule_keys, group.under_rule))
        draft.findings.append(group.finding)
        for setting in settings_for(group):
            draft.settings.setdefault(setting, value_for(setting, group, reserve))

    names, texts = set(taken), {}
    for keys, draft in drafts.items():
        if "reserve_memory" in draft.settings:  # Which might be above it.
            draft.settings.pop("max_memory", None)
        name = next(name for name in names_for(readable(keys[0])) if name not in names)
        names.add(name)
        texts[keys] = draft.as_toml(name)
    return [
        structs.replace(group, remedy=texts[group.rule_keys] if is_remediable(group) else None)
        for group in groups
    ]


def unless_set(group: FindingGroup, rules: Sequence[RuleReport]) -> FindingGroup:
    """There is nothing to add to a rule that has the settings already."""
    settings, own = settings_for(group), (it for it in rules if it.name == group.under_rule)
    is_set = settings and any(all(getattr(rule, it) for it in settings) for rule in own)
    return structs.replace(group, rule_keys=()) if is_set else group


def in_order(groups: Sequence[FindingGroup]) -> list[str]:
    """Each remedy once, and the narrowest first, since the first rule that matches applies."""
    by_width = sorted(groups, key=lambda it: -len(re.sub("[*?]", "", "".join(it.rule_keys[:1]))))
    return list(dict.fromkeys(group.remedy for group in by_width if group.remedy))


def settings_for(group: FindingGroup) -> list[str]:
    would_help = {
        "coalesce": wait_for(group) is not None,
        "refresh_early": bool(group.example and group.example.ttl),
    }
    return [it for it in SETTINGS.get(group.finding, []) if would_help.get(it, True)]


def wait_for(group: FindingGroup) -> float | None:
    loading = group.fill_seconds or 0
    return next((wait for fill, wait in WAITS.items() if loading <= fill * group.count), None)


def is_remediable(group: FindingGroup) -> bool:
    settings = settings_for(group)
    # All the other settings remove items, hide them, or delay those who need them.
    may_be_needed = group.holds_state or is_warming(group) or is_seldom_read(group)
    is_harmless = settings == ["reserve_memory"] or not may_be_needed
    return bool(settings and group.rule_keys and is_harmless)


def is_warming(group: FindingGroup) -> bool:
    return bool(group.family and group.family.is_warming)


def is_seldom_read(group: FindingGroup) -> bool:
    """Somebody wants a few of these items, and nothing shows that a miss would rebuild them."""
    return bool(group.finding == "never_read" and group.family and group.family.hits)


def value_for(setting: str, group: FindingGroup, reserve_percent: float) -> str:
    match setting:
        case "coalesce":
            return str(wait_for(group))
        case "max_age":
            return str(DAY_SECONDS)
        case "reserve_memory":
            return f'"{int(reserve_percent * 10) / 10:g}%"'
        case "max_memory" if group.family:
            half = int(group.family.memory_share * 100 / 2)
            return f'"{min(max(half, 1), MAX_CAP_PERCENT)}%"'
    return "true"


def readable(escaped: str) -> str:
    """Undo the server's escapes. What a terminal cannot show becomes a `?` for each byte."""
    text = unquote_to_bytes(escaped).decode(errors="surrogateescape")
    return "".join(
        it if it.isprintable() else "?" * len(it.encode(errors="surrogateescape")) for it in text
    )


def quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def names_for(pattern: str) -> Iterator[str]:
    """Only of plain words, since a name is logged even where its keys are hidden."""
    words = [it for it in re.findall(r"[A-Za-z0-9]+", pattern) if PLAIN_WORD.fullmatch(it)]
    name = "-".join(words)[:NAME_LENGTH] or "keys"
    yield name
    yield from (f"{name}-{number}" for number in range(2, 1 << 16))
