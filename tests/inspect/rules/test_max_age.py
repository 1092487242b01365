"""max_age: a value lives only so long after it last changed."""

import pytest

RULES = [{"name": "shop", "keys": ["p:*"], "max_age": 300}]


@pytest.mark.parametrize(("exptime", "ttl"), [(0, 300), (5000, 300), (60, 60)])
def test_a_longer_ttl_or_none_is_cut(rule, wire, actions, exptime, ttl):
    rule(max_age=300)
    wire.set("p:1", "v", exptime=exptime)
    assert wire.ask("mg p:1 t") == f"HD t{ttl}"
    assert actions() == ["cut_ttl"] * (ttl != exptime)


@pytest.mark.parametrize(
    "renewal",
    [
        ["touch p:1 0"],
        ["mg p:1 T900"],
        ["set p:1 0 900 1", "5"],
        ["set p:1 9 0 1", "5"],
        ["append p:1 0 0 0", ""],
        ["ma p:1 D0 T900"],
        ["md p:1 I T900"],
    ],
    ids=lambda lines: lines[0],
)
def test_nothing_but_new_bytes_extends_it(rule, wire, cache, renewal):
    rule(max_age=300)
    wire.set("p:1", "5")
    for _ in range(2):
        cache.advance(140)
        assert wire.ask(*renewal) in ("TOUCHED", "STORED", "HD", "HD X W")
        wire.ask("touch p:1 900")
    assert wire.get("p:1") == b"5"
    cache.advance(21)
    assert wire.get("p:1") is None
    assert (cache.events[-1].op, cache.events[-1].rule.name) == ("expire", "shop")


def test_new_bytes_start_afresh(rule, wire, cache):
    rule(max_age=300)
    for value in ("a", "b" * 50_000, "c" * 50_000):
        wire.set("p:1", value)
        cache.advance(200)
        assert wire.get("p:1") == value.encode()
    wire.set("p:1", "c" * 50_000)
    assert wire.ask("mg p:1 t") == "HD t100"


def test_meta_commands_show_the_ttl_that_was_cut(rule, wire, cache):
    rule(max_age=300)
    assert wire.ask("mg p:1 N900 t") == "HD t300 W"
    assert wire.ask("ma p:2 N0 t") == "HD t300"
    cache.advance(100)
    assert wire.ask("mg p:1 T900 t") == "HD t200 Z"


def test_items_from_before_the_rule_come_under_it(rule, wire, cache):
    wire.set("p:old", "v")
    cache.advance(250)
    for number in range(500):
        wire.set(f"p:{number}", "v")
    wire.set("other", "v")
    cache.advance(100)
    rule(max_age=300)
    assert wire.get("p:old") is None
    assert {wire.ask(f"mg p:{number} t") for number in range(500)} <= {"HD t200", "HD t199"}
    assert wire.ask("mg other t") == "HD t-1"


def test_items_from_a_snapshot_come_under_it(make_server, make_wire, tmp_path):
    first = make_server(snapshot=tmp_path / "cache")
    make_wire(first).set("p:1", "v")
    first.stop()
    second = make_server(snapshot=tmp_path / "cache", rules=RULES)
    assert 290 < int(make_wire(second).ask("mg p:1 t").removeprefix("HD t")) <= 300


def test_report_mode_cuts_nothing(rule, wire, actions):
    wire.set("p:0", "v")
    rule(max_age=300, mode="report")
    wire.set("p:1", "v")
    assert [wire.ask(f"mg p:{number} t") for number in range(2)] == ["HD t-1"] * 2
    assert actions() == ["cut_ttl"]
