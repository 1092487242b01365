"""refresh_early: one reader reloads a key shortly before it expires, while the others hit."""

import pytest

from support import binary
from support.binary import Op, Status

TTL, FILL_SECONDS = 100, 2


@pytest.fixture
def due(cache, rule, wire_of):
    """`due(**settings)` fills `p:1`, and goes on until it has only a fill's time left."""

    def prepare(**settings):
        rule(refresh_early=True, **settings)
        wire = wire_of("web1")
        assert wire.get("p:1") is None
        cache.advance(FILL_SECONDS)
        wire.set("p:1", "first", exptime=TTL)
        cache.advance(TTL - 4 * FILL_SECONDS)
        assert wire.get("p:1") == b"first"
        cache.advance(3 * FILL_SECONDS)
        return wire

    return prepare


@pytest.mark.parametrize("fill", ["set", "add"])
def test_one_reader_reloads_while_the_others_hit(due, wire_of, cache, run, fill):
    wire, other = due(), wire_of("web1")
    assert [it.get("p:1") for it in (wire, other, wire)] == [None, b"first", b"first"]

    assert wire_of("web1").store(fill, "p:1", "second", exptime=TTL) == "STORED"
    assert other.store("add", "p:1", "third") == "NOT_STORED"
    cache.advance(TTL / 2)
    assert other.get("p:1") == b"second"
    assert "refresh_early  refreshed 1 item" in run("rules")
    assert "rule shop made this read miss" in run("explain", "p:1")
    assert cache.findings == []


def test_in_the_other_protocols(due, wire_of, cache):
    wire, packets = due(), wire_of("web1")
    assert [wire.ask("mg p:1 s"), wire.ask("mg p:1 v")] == ["HD s5", "EN"]
    assert wire.ask(f"ms p:1 1 ME T{TTL}", "x") == "HD"
    cache.advance(TTL - 1)
    assert binary.ask(packets, binary.request(Op.GET, "p:1")).status == Status.NOT_FOUND
    assert binary.ask(packets, binary.store(Op.ADD, "p:1", "y")).status == Status.OK


def test_nothing_is_served_past_its_ttl(due, cache):
    wire = due()
    assert wire.get("p:1") is None
    cache.advance(FILL_SECONDS)
    assert wire.get("p:1") is wire.get("p:1") is None


def test_an_update_meanwhile_is_not_overwritten_by_the_add(due, wire_of):
    wire = due()
    assert wire.get("p:1") is None
    wire_of("admin").set("p:1", "news")
    assert wire.store("add", "p:1", "older") == "NOT_STORED"


def test_a_probe_still_finds_the_key(due):
    wire = due()
    assert wire.get("p:1") is None
    assert wire.store("add", "p:1", "", exptime=2678400) == "NOT_STORED"


@pytest.mark.parametrize(
    "settings", [{}, {"max_age": TTL}, {"require_cas": True}, {"drop_races": True}]
)
def test_an_unchanged_value_is_refreshed_once_for_each_ttl(due, cache, settings):
    wire = due(**settings)
    for _ in range(5):
        assert wire.get("p:1") is None
        cache.advance(1)
        wire.set("p:1", "first", exptime=TTL)
        cache.advance(TTL / 2)
        assert wire.get("p:1") == b"first"
        cache.advance(TTL / 2 - FILL_SECONDS)
    assert cache.findings == []


def test_a_reader_that_may_not_write_is_not_chosen(due, wire_of):
    wire = due(writers=["web1"])
    assert [wire_of("web2").get("p:1"), wire.get("p:1")] == [b"first", None]


def test_keys_that_no_miss_has_filled_are_left_alone(rule, wire, cache):
    rule(refresh_early=True)
    wire.set("p:1", "a login", exptime=TTL)
    cache.advance(TTL - 0.5)
    assert wire.get("p:1") == b"a login"


def test_report_mode_counts_once_and_changes_nothing(due, run):
    wire = due(mode="report")
    assert [wire.get("p:1") for _ in range(3)] == [b"first"] * 3
    assert wire.store("add", "p:1", "second") == "NOT_STORED"
    assert "would have refreshed 1 item" in run("rules")
