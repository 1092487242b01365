"""Fills are tracked by key: what is found through pools and proxies, and what a miss costs."""

import os
import random
import tomllib

import pytest

KEY = "product:7"


@pytest.fixture(params=["pool", "proxy"])
def route(request, wire_of):
    """`route()` is the connection for the next request."""
    proxy = wire_of("web1")
    return lambda: proxy if request.param == "proxy" else wire_of("web1")


@pytest.fixture
def load(cache, route):
    def together(readers, seconds, key=KEY, exptime=0):
        assert not any(route().get(key) for _ in range(readers))
        cache.advance(seconds)
        for number in range(readers):
            route().set(key, f"loaded by {number}", exptime=exptime)

    return together


def test_a_stale_fill_on_a_busy_key(route, diagnosis):
    assert route().get(KEY) is None
    route().ask(f"delete {KEY}")
    assert route().get(KEY) is None
    route().set(KEY, "new")
    route().set(KEY, "old")
    assert diagnosis() == [("stale_fill", "product:*", 1)]


@pytest.mark.parametrize(("second", "is_found"), [("new", True), ("old", False)])
def test_a_stale_add_that_keeps_the_fresh_one_out(route, diagnosis, run, second, is_found):
    assert route().get(KEY) is None
    route().ask(f"delete {KEY}")
    assert route().get(KEY) is None
    assert [route().store("add", KEY, it) for it in ("old", second)] == ["STORED", "NOT_STORED"]
    assert diagnosis() == [("stale_fill", "product:*", 1)] * is_found
    assert ("the value that was kept may be older" in " ".join(run("doctor").split())) == is_found


def test_a_stale_fill_on_a_quiet_key(route, load, diagnosis):
    load(2, 0, "product:1")  # This shows that a proxy's connection has several callers.
    assert route().get(KEY) is None
    route().ask(f"delete {KEY}")
    route().set(KEY, "old")
    assert diagnosis() == [("stale_fill", "product:*", 1)]


@pytest.mark.parametrize(
    ("readers", "seconds", "is_found"),
    [(2, 5, False), (3, 0.6, True), (4, 0.3, True), (4, 0.01, False), (10, 0, True)],
)
def test_a_stampede_goes_by_wasted_loads_and_time(load, diagnosis, readers, seconds, is_found):
    load(readers, seconds)
    assert diagnosis() == [("stampede", "product:*", readers)] * is_found


def test_hits_between_the_fills_do_not_hide_a_stampede(route, cache, diagnosis):
    assert not any(route().get(KEY) for _ in range(5))
    cache.advance(0.3)
    for number in range(5):
        route().set(KEY, f"loaded by {number}")
        assert route().get(KEY)
    assert diagnosis() == [("stampede", "product:*", 5)]


@pytest.mark.parametrize(
    ("seconds", "exptime", "settings"),
    [
        (0, 60, {"coalesce": 0.5, "refresh_early": True}),
        (0.25, 0, {"coalesce": 0.9}),
        (2, 60, {"refresh_early": True}),
        (2, 0, {}),
    ],
)
def test_doctor_offers_what_would_stop_a_stampede(load, ask, run, seconds, exptime, settings):
    load(10, seconds, exptime=exptime)
    (group,) = ask("doctor")
    assert group["fill_seconds"] >= 10 * seconds
    rule = {"name": "product", "keys": ["product:*"], "mode": "report"} | settings
    assert tomllib.loads(group["remedy"] or "") == ({"rules": [rule]} if settings else {})
    assert ("take longer to load" in " ".join(run("doctor").split())) == (not settings)


def test_doctor_offers_no_rule_for_a_stampede_on_state(load, ask, run):
    load(5, 0.3, "csrf:7", exptime=60)
    assert [(it["finding"], it["remedy"]) for it in ask("doctor")] == [("stampede", None)]
    assert "give them a rule with coalesce and refresh_early." in " ".join(run("doctor").split())


@pytest.mark.parametrize(("seconds", "holds_state"), [(0, False), (60, True)])
def test_a_fill_beyond_the_count_is_no_sign_of_state(load, route, cache, ask, seconds, holds_state):
    load(5, 10)
    cache.advance(seconds)
    wire = route()
    assert wire.get(KEY)
    wire.set(KEY, "loaded by one more")
    assert [it["holds_state"] for it in ask("doctor")] == [holds_state]


@pytest.mark.memglass(families={"products": ["product:*"]})
def test_keys_says_what_misses_cost(load, route, ask, run):
    for number in range(4):
        load(1, 20, f"product:{number}")
    route().set("product:9", "an update, and no fill")

    (family,) = ask("keys")
    assert (family["fills"], family["fill_seconds"] // 10) == (4, 8)
    assert "fills: 4 at 20s each, 1m 20s lost to misses" in run("keys")


@pytest.mark.memglass(memory="8m")
def test_size_speaks_of_the_time_that_memory_would_save(cache, wire, ask, run):
    chance = random.Random(1)
    for _ in range(300):
        keys = [f"page:{number}" for number in chance.sample(range(3000), 50)]
        wire.send(f"get {' '.join(keys)}\r\n")
        missed = set(keys) - set(wire.items())
        cache.advance(0.1)
        for key in missed:
            wire.set(key, os.urandom(4000))

    loading = [point["loading_seconds"] for point in ask("size")["curve"]]
    assert loading == sorted(loading, reverse=True)
    assert loading[3] < 0.6 * loading[2]
    output = " ".join(run("size").split())
    assert "Miss ratio and loading a minute" in output
    assert "of loading a minute." in output.partition(", and save ")[2]
