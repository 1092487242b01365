"""drop_races: a write that races is not stored, and takes the key with it."""

import pytest

from memglass.events import RuleAction
from support import binary
from support.binary import Op, Status


@pytest.fixture
def pair(rule, wire_of):
    rule(drop_races=True)
    return wire_of("web1"), wire_of("admin")


def test_a_fill_after_an_invalidation(pair, cache, run):
    web, admin = pair
    assert web.get("p:1") is None
    assert admin.ask("delete p:1") == "NOT_FOUND"
    assert web.store("set", "p:1", "old") == "NOT_STORED"
    assert cache.events[-1].rule == RuleAction("shop", "drop_stale_fill", "enforce")
    assert "rule shop dropped this stale fill" in run("explain", "p:1")

    assert web.get("p:1") is None
    web.set("p:1", "new")
    assert admin.get("p:1") == b"new"
    assert cache.findings == []
    assert (web.stat("rule_actions"), web.stat("failed_writes_unknown")) == (1, 0)


def test_a_lost_update_and_a_blind_overwrite_remove_the_key(pair, wire_of, actions, ask):
    web, admin = pair
    admin.set("p:1", "a")
    web.get("p:1")
    admin.set("p:1", "b")
    assert web.store("set", "p:1", "a2") == "NOT_STORED"
    admin.set("p:2", "on_sale")
    assert wire_of("cron").ask("ms p:2 8", "sold_out") == "NS"

    assert (admin.get("p:1"), admin.get("p:2")) == (None, None)
    assert actions() == ["drop_lost_update", "drop_blind_overwrite"]
    assert ask("explain", "p:2")["state"] == "deleted"


def test_in_the_binary_protocol(pair):
    web, admin = pair
    assert binary.ask(web, binary.request(Op.GET, "p:1")).status == Status.NOT_FOUND
    admin.set("p:1", "new")
    assert binary.ask(web, binary.store(Op.SET, "p:1", "old")).status == Status.NOT_STORED
    assert admin.get("p:1") is None


def test_the_same_bytes_a_cas_and_other_keys_pass(pair, actions):
    web, admin = pair
    assert (web.get("p:1"), web.get("other")) == (None, None)
    admin.set("p:1", "same")
    admin.set("other", "new")
    web.set("p:1", "same")
    web.set("other", "old")
    admin.set("p:2", "a")
    assert web.store("cas", "p:2", "b", cas=web.gets("p:2").cas) == "STORED"
    assert actions() == []


def test_a_dropped_fill_does_not_condemn_a_fresh_one(pair, wire_of):
    (slow, admin), fresh = pair, wire_of("web2")
    slow.get("p:1")
    admin.ask("delete p:1")
    fresh.get("p:1")
    assert slow.store("set", "p:1", "old") == "NOT_STORED"
    fresh.set("p:1", "new")
    assert admin.get("p:1") == b"new"


def test_a_delete_right_after_a_drop_still_invalidates_but_starts_no_chain(pair, wire_of, actions):
    """Django sends such a delete by itself, and any other client may mean it."""
    (slow, admin), second, third = pair, wire_of("web2"), wire_of("web2")
    slow.get("p:1")
    admin.ask("delete p:1")
    second.get("p:1")
    assert slow.store("set", "p:1", "v0") == "NOT_STORED"
    slow.ask("delete p:1")
    third.get("p:1")

    assert second.store("set", "p:1", "v1") == "STORED"
    assert admin.get("p:1") is None
    third.set("p:1", "v2")
    assert admin.get("p:1") == b"v2"
    assert actions() == ["drop_stale_fill", "drop_doubtful_fill", "expire_doubtful_fill"]


def test_report_mode_changes_nothing(rule, wire_of, cache, run):
    rule(drop_races=True, mode="report")
    wire_of("admin").set("p:1", "on_sale")
    wire_of("cron").set("p:1", "sold_out")
    reader = wire_of("web1")
    assert reader.get("p:1") == b"sold_out"
    assert cache.events[-1].rule == RuleAction("shop", "drop_blind_overwrite", "report")
    assert cache.findings == ["blind_overwrite"]
    assert (reader.stat("rule_actions"), reader.stat("rule_reports")) == (0, 1)
    assert "would have dropped 1 blind overwrite" in run("rules")


def test_the_readme_incident(cache, wire_of):
    cache.reload(rules=[{"name": "products", "keys": ["product:*"], "drop_races": True}])
    wire_of("admin").set("product:1001:status", "on_sale")
    assert wire_of("cron").store("set", "product:1001:status", "sold_out") == "NOT_STORED"
    assert wire_of("web1").get("product:1001:status") is None
