"""What `[[rules]]` must satisfy beyond its types."""

import re

from memglass import _core
from memglass.config.families import checked_name, checked_patterns
from memglass.config.model import MAX_MEMORY, Config, Rule, check_size
from memglass.config.values import KIB, Size
from memglass.errors import ConfigError
from memglass.hidden_rules import share_keys

MAX_RULES = 1024
MAX_RESERVED_PERCENT = 90
ADDRESS_RANGE = re.compile(r"[0-9A-Fa-f]*[.:][0-9A-Fa-f.:]+/[0-9]+")


def check_rule(rule: Rule, origin: str) -> None:
    """Check what does not depend on any other setting."""
    if not rule.name:
        raise ConfigError(f'{origin} needs a name, such as name = "products"')
    checked_name(rule.name, origin)
    for pattern in checked_patterns(rule.keys, f"{origin}: keys"):
        if not pattern.isprintable():
            raise ConfigError(f"{origin}: keys: write ? for an unprintable byte in {pattern!r}")
    check_writers(rule.writers, f"{origin}: writers")
    check_writers(rule.readers, f"{origin}: readers")
    for key, amount in ("max_memory", rule.max_memory), ("reserve_memory", rule.reserve_memory):
        if amount and amount.percent is None:
            check_size(f"{origin}: {key}", Size.parse(amount), Size(KIB), MAX_MEMORY)


def check_writers(names: list[str] | None, origin: str) -> None:
    for writer in names or ():
        if not (writer and writer.isprintable()):
            raise ConfigError(f"{origin}: expected a writer's name, not {writer!r}")
        # No writer has such a name, so the rule would lock out those that it is meant to let in.
        if ADDRESS_RANGE.fullmatch(writer):
            raise ConfigError(
                f"{origin} takes names; give {writer} one in [writers], and list that"
            )


def check_rules(config: Config) -> None:
    """Refuse rules that contradict each other, or the rest of the settings."""
    if len(config.rules) > MAX_RULES:
        raise ConfigError(f"there can be {MAX_RULES} rules, not {len(config.rules)}")
    names: set[str] = set()
    for rule in config.rules:
        if rule.name in names:
            raise ConfigError(f"two rules have the name {rule.name}")
        names.add(rule.name)
        check_fit(rule, config)
    check_readers(config.rules)

    families = len(config.families) + sum(
        bool(rule.max_memory or rule.reserve_memory or rule.readers is not None)
        for rule in config.rules
    )
    if families > _core.MAX_FAMILIES:
        raise ConfigError(
            "[families] and the rules with max_memory, reserve_memory or readers can number "
            f"{_core.MAX_FAMILIES} together, not {families}"
        )

    reserves = {rule.name: rule.reserve_memory for rule in config.rules if rule.reserve_memory}
    reserved = sum(amount.bytes_of(config.memory) for amount in reserves.values())
    if reserved * 100 > config.memory * MAX_RESERVED_PERCENT:
        listed = ", ".join(f"rule {name} ({amount})" for name, amount in reserves.items())
        raise ConfigError(
            f"reserve_memory adds up to {reserved / config.memory:.1%} of memory (-m), "
            f"and can be {MAX_RESERVED_PERCENT}% at most: {listed}"
        )


def check_readers(rules: list[Rule]) -> None:
    """Only the first rule that matches applies, so an earlier one could lay keys open."""
    open_rules: list[Rule] = []
    for rule in rules:
        if rule.readers is None or rule.mode == "report":
            open_rules.append(rule)
        elif earlier := next((it for it in open_rules if share_keys(it, rule)), None):
            raise ConfigError(
                f"rule {earlier.name} comes before rule {rule.name} and can match the same keys, "
                f"which anyone could then read: put {rule.name} first, or enforce readers in both"
            )


def check_fit(rule: Rule, config: Config) -> None:
    cap, reserve = rule.max_memory, rule.reserve_memory
    if cap and reserve and reserve.bytes_of(config.memory) > cap.bytes_of(config.memory):
        fault = f"reserve_memory ({reserve}) is above its max_memory ({cap})"
    elif cap and not config.evictions:
        fault = "max_memory works by evicting, which -M turns off"
    elif rule.require_cas and not config.cas:
        fault = "require_cas needs CAS tokens, which -C turns off"
    else:
        return
    raise ConfigError(f"rule {rule.name}: {fault}")
