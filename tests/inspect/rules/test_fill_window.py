"""drop_races through pools and proxies: no stale fill outlives its family's fill window."""

import pytest

WINDOW = 1


@pytest.fixture
def pool(rule, wire_of):
    """`pool()` is a connection that has not been used yet."""
    rule(drop_races=True)
    return lambda: wire_of("web1")


def test_a_write_after_an_invalidation_and_no_miss_is_dropped(pool, actions):
    assert pool().get("p:1") is None
    pool().ask("delete p:1")
    assert pool().store("set", "p:1", "old") == "NOT_STORED"
    assert actions() == ["drop_stale_fill"]


# Requests in turn. One that has a number is on that connection, and any other on a new one.
IN_DOUBT = {
    "another has missed since": ["get", "delete", "get", "set new", "set old"],
    "and never fills": ["get", "delete", "get", "set old"],
    "the threads swap connections": ["1 get", "delete", "2 get", "1 set new", "2 set old"],
    "through a proxy": ["1 get", "1 delete", "1 set old"],
    "an update was taken for the fill": ["get", "set new", "set old"],
    "the same through a proxy": ["1 get", "1 set new", "1 set old"],
    "a write-back, then a delete": ["set old", "get", "set old", "delete", "get", "set old"],
    "a write-back, then an update": ["set old", "get", "set old", "set new", "set old"],
    "no read at all": ["delete", "set old"],
    "the stale add comes first": ["get", "set new", "delete", "get", "add old", "add newer"],
}


@pytest.mark.parametrize("story", IN_DOUBT)
def test_a_write_in_doubt_is_kept_until_the_window_ends(pool, cache, run, story):
    wires = {"1": pool(), "2": pool()}
    for step in IN_DOUBT[story]:
        wire = wires.get(step[0]) or pool()
        match step.lstrip("12").split():
            case ["get"]:
                wire.get("p:1")
            case ["delete"]:
                wire.ask("delete p:1")
            case [op, value]:
                wire.store(op, "p:1", value)

    assert cache.events[-1].rule.action == "expire_doubtful_fill"
    assert "cut the TTL to the fill window" in run("explain", "p:1")
    assert "fill" in run("rules").partition("cut the TTL of")[2]
    cache.advance(WINDOW)
    wire = pool()
    assert wire.get("p:1") is None
    wire.set("p:1", "new")
    cache.advance(100 * WINDOW)
    assert wire.get("p:1") == b"new"
    assert cache.findings == []


@pytest.mark.parametrize("renew", ["touch p:1 0", "mg p:1 T0", "set p:1 0 0 3\r\nold"])
def test_nothing_renews_a_value_in_doubt(pool, cache, renew):
    wire = pool()
    wire.ask("delete p:1")
    wire.set("p:1", "old")
    wire.ask(renew)
    cache.advance(WINDOW)
    assert wire.get("p:1") is None


def test_an_add_that_comes_second_cuts_the_ttl_only_if_it_has_another_value(pool, actions, run):
    assert pool().get("p:1") is None
    pool().store("add", "p:1", "a")
    assert [pool().store("add", "p:1", value) for value in ("a", "")] == ["NOT_STORED"] * 2
    assert actions() == []

    assert pool().store("add", "p:1", "b") == "NOT_STORED"
    assert (actions(), pool().get("p:1")) == (["expire_doubtful_fill"], b"a")
    assert "removed the value" not in run("explain", "p:1")
    assert pool().ask("mg p:1 T0 t") == f"HD t{WINDOW}"


def test_slow_fills_make_a_longer_window(pool, cache):
    assert pool().get("p:0") is None
    cache.advance(3)
    pool().set("p:0", "slow to load")

    assert pool().get("p:1") is None
    cache.advance(2)
    pool().ask("delete p:1")
    cache.advance(2)
    assert pool().store("set", "p:1", "old") == "NOT_STORED"


def test_sound_fills_and_updates_keep_their_ttl(pool, cache, actions):
    for version in range(5):
        pool().ask("delete p:1")
        assert pool().get("p:1") is pool().get("p:1") is None
        pool().set("p:1", f"{version} by one")
        pool().set("p:1", f"{version} by another")
        cache.advance(WINDOW)
        pool().set("p:1", "an update")
        pool().set("p:1", "and the next")
    assert actions() == []


def test_report_mode_keeps_the_ttl(rule, wire, cache, run):
    rule(drop_races=True, mode="report")
    wire.ask("delete p:1")
    wire.set("p:1", "old")
    cache.advance(WINDOW)
    assert wire.get("p:1") == b"old"
    assert "would have dropped nothing, and cut the TTL of 1 fill in doubt" in run("rules")
