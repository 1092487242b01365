"""max_memory and reserve_memory, through a server. The store's own tests go further."""

import os
import time

import pytest

MIB = 1 << 20

pytestmark = pytest.mark.memglass(memory="16m", eviction="lru")


def fill(wire, prefix, count, size=10_000):
    for number in range(count):
        wire.set(f"{prefix}:{number}", os.urandom(size))


def present(wire, prefix, count):
    return sum(wire.ask(f"me {prefix}:{number}") != "EN" for number in range(count))


def test_a_job_makes_room_among_its_own_items(rule, wire, ask, actions, run):
    rule(max_memory="10%")
    fill(wire, "page", 500)
    fill(wire, "p", 2000)
    (report,) = ask("rules")
    assert report["max_memory"] - 20_000 < report["bytes"] <= report["max_memory"] == 16 * MIB // 10
    assert present(wire, "page", 500) == 500
    assert actions() == ["evict_over_cap"] * (2000 - present(wire, "p", 2000))
    assert "rule shop made room within its max_memory" in run("explain", "p:1000")


def test_a_value_larger_than_the_cap_is_not_stored_and_evicts_nothing(rule, wire, actions):
    rule(max_memory="64k")
    fill(wire, "p", 3)
    assert wire.store("set", "p:0", bytes(70_000)) == "NOT_STORED"
    assert (wire.get("p:0"), present(wire, "p", 3)) == (None, 2)
    assert actions() == ["drop_oversized"]


def test_a_new_cap_reaches_old_items_and_follows_the_limit(rule, wire, ask):
    fill(wire, "p", 800)
    rule(max_memory="25%")
    assert wire.ask("cache_memlimit 8") == "OK"
    deadline = time.monotonic() + 20
    while present(wire, "p", 800) > 210 and time.monotonic() < deadline:
        time.sleep(0.1)
    (report,) = ask("rules")
    assert 2 * MIB - 20_000 < report["bytes"] <= report["max_memory"] == 2 * MIB


def test_a_reserve_outlasts_a_flood_and_serves_all_while_unused(rule, wire):
    rule(reserve_memory="50%")
    fill(wire, "p", 300)
    fill(wire, "page", 4000)
    assert present(wire, "p", 300) == 300
    assert present(wire, "page", 4000) > 1000


def test_report_mode_moves_no_memory(rule, wire, actions):
    rule(max_memory="2m", reserve_memory="1m", mode="report")
    fill(wire, "p", 300)
    assert present(wire, "p", 300) == 300
    assert actions() == ["evict_over_cap"] * 92
    fill(wire, "page", 4000)
    assert present(wire, "p", 300) == 0
    assert 100 < actions().count("keep_reserved") < 110
