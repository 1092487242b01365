"""How `rules` reads: each rule's keys, its settings, and what each setting has done."""

from collections.abc import Iterator

import click

from memglass import hidden_rules
from memglass.reports.rules import RuleReport
from memglass.views import units, wording

RACES = {
    "drop_stale_fill": "stale fill",
    "drop_doubtful_fill": "doubtful fill",
    "drop_lost_update": "lost update",
    "drop_blind_overwrite": "blind overwrite",
}
WAITS = {"wait_in_vain": "more in vain", "skip_wait": "missed without waiting"}


def render(rules: list[RuleReport], nodes: int = 1) -> str:
    sections = ("\n".join(section(rule, nodes)) for rule in rules)
    return "\n\n".join(sections) or "No rules. `memglass doctor` suggests some."


def render_for_key(rules: list[RuleReport], key: str, nodes: int = 1) -> str:
    if not rules:
        return f"No rule applies to {key}."
    return f"{key} comes under:\n\n{render(rules, nodes)}"


def section(rule: RuleReport, nodes: int) -> Iterator[str]:
    title = f"{click.style(rule.name, bold=True)}  {' '.join(rule.keys)}"
    if rule.mode == "report":
        title += click.style("  (report mode: it changes nothing)", fg="yellow")
    if rule.is_hiding:
        title += click.style("  (its keys are hidden from you)", fg="yellow")
    if rule.nodes < nodes:
        title += click.style(f"  (on {rule.nodes} of {nodes} nodes)", fg="yellow")
    yield title
    if rule.hidden:
        words = f"It {hidden_rules.in_words(rule, rule.hidden)}."
        yield click.style(wording.paragraph(words, "  ! "), fg="yellow")
    if rule.not_waiting:
        words = (
            f"Reads of {', '.join(rule.not_waiting)} have stopped waiting for a minute, since most "
            "waits ended in a miss. The keys are not being filled, or take longer than coalesce."
        )
        yield click.style(wording.paragraph(words, "  ! "), fg="yellow")
    rows = list(settings(rule))
    width = max((len(setting) for setting, _ in rows), default=0)
    for setting, deeds in rows:
        yield wording.paragraph(deeds, f"  {setting:{width}}  ")
    if not rows:
        yield "  no settings: it keeps later rules from these keys"


def settings(rule: RuleReport) -> Iterator[tuple[str, str]]:
    would = "would have " if rule.mode == "report" else ""

    def counted(action: str, noun: str) -> str:
        return units.counted(rule.actions.get(action, 0), noun)

    holds = f"holds {units.size(rule.bytes or 0)}"
    if rule.drop_races:
        races = [counted(action, noun) for action, noun in RACES.items() if rule.actions[action]]
        deeds = f"{would}dropped {', '.join(races) or 'nothing'}"
        if rule.actions.get("expire_doubtful_fill"):
            deeds += f", and cut the TTL of {counted('expire_doubtful_fill', 'fill')} in doubt"
        yield "drop_races", deeds
    if rule.coalesce is not None:
        deeds = f"{would}held {counted('coalesce', 'read')} for another's fill"
        for action, fate in WAITS.items():
            if rule.actions[action]:
                deeds += f", {rule.actions[action]:,} {fate}"
        yield f"coalesce {units.duration(rule.coalesce)}", deeds
    if rule.refresh_early:
        yield "refresh_early", f"{would}refreshed {counted('refresh_early', 'item')}"
    if rule.require_cas:
        yield "require_cas", f"{would}refused {counted('refuse_without_cas', 'write')}"
    if rule.writers is not None:
        others = f"{counted('refuse_writer', 'change')} by others than"
        yield "writers", f"{would}refused {others} {', '.join(rule.writers) or 'nobody'}"
    if rule.readers is not None:
        others = f"by others than {', '.join(rule.readers) or 'nobody'}"
        deeds = f"{would}hidden the keys from {counted('hide_key', 'read')} {others}"
        if rule.actions["refuse_reader"]:
            deeds += f", and refused {counted('refuse_reader', 'change')}"
        yield "readers", deeds if would else f"has {deeds}"
    if rule.max_age is not None:
        yield f"max_age {units.duration(rule.max_age)}", f"{would}cut {counted('cut_ttl', 'TTL')}"
    if rule.max_memory is not None:
        evicted = "would have evicted for {}" if would else "evicted {}"
        deeds = evicted.format(counted("evict_over_cap", "write" if would else "item"))
        if rule.actions["drop_oversized"]:
            deeds += f", {would}dropped {counted('drop_oversized', 'oversized value')}"
        yield f"max_memory {units.size(rule.max_memory)}", f"{holds}, {deeds}"
    if rule.reserve_memory is not None:
        kept = f", would have kept {counted('keep_reserved', 'evicted item')}" if would else ""
        yield f"reserve_memory {units.size(rule.reserve_memory)}", holds + kept
