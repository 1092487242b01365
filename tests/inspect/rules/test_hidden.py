"""A rule that an earlier one hides is named."""

import itertools
import logging
from fnmatch import fnmatchcase
from types import SimpleNamespace

from memglass.hidden_rules import hidden_patterns

RULES = [
    {"name": "all", "keys": [":1:*"], "max_age": 60},
    {"name": "products", "keys": [":1:product:*"], "drop_races": True},
    {"name": "carts", "keys": ["cart:*", ":1:cart:?"], "max_age": 5},
    {"name": "rest", "keys": ["*"], "max_age": 9},
]
WARNINGS = [
    "rule products never applies: all of its keys come under the earlier rule all",
    "rule carts never applies to :1:cart:?: those keys come under the earlier rule all",
]


def warnings(caplog):
    return [it.getMessage() for it in caplog.records if it.levelno == logging.WARNING]


def test_at_the_start(make_server, caplog):
    make_server(rules=RULES)
    assert warnings(caplog) == WARNINGS


def test_at_a_reload(cache, caplog):
    cache.reload(rules=RULES[::-1][1:])
    assert warnings(caplog) == []
    cache.reload(rules=RULES)
    assert warnings(caplog) == WARNINGS


def test_in_the_report(cache, ask, run):
    cache.reload(rules=RULES)
    hidden = [rule["hidden"] for rule in ask("rules")]
    assert hidden == [{}, {":1:product:*": "all"}, {":1:cart:?": "all"}, {}]
    assert "! It never applies: all of its keys come under the earlier rule all." in run("rules")


def is_hidden(later, earlier):
    rules = [SimpleNamespace(name="r", keys=[glob]) for glob in (earlier, later)]
    return bool(list(hidden_patterns(rules, str.encode))[1])


def test_a_pattern_that_gets_any_key_is_never_called_hidden():
    def words(letters, longest):
        lengths = range(1, longest + 1)
        return ["".join(it) for n in lengths for it in itertools.product(letters, repeat=n)]

    keys = {
        glob: {it for it in words("ab", 6) if fnmatchcase(it, glob)} for glob in words("ab*?", 3)
    }
    hidden = [pair for pair in itertools.product(keys, repeat=2) if is_hidden(*pair)]
    assert len(hidden) > 1000
    assert [(later, earlier) for later, earlier in hidden if keys[later] - keys[earlier]] == []


def test_an_escaped_star_is_no_wildcard():
    assert is_hidden("a\\*", "a?")
    assert not is_hidden("a*", "a\\*")
