"""The rules that `doctor` prints, and those that it holds back."""

import hashlib
import os
import time
import tomllib

import pytest

from memglass.reports.findings import FindingGroup
from memglass.reports.remedies import with_remedies


def pasted(doctor):
    _, _, rules = doctor.partition("# To stop this")
    return tomllib.loads("#" + rules).get("rules", [])


def enforced(rules):
    return [{name: it for name, it in rule.items() if name != "mode"} for rule in rules]


def flat(text):
    return " ".join(text.split())


def hashed(number):
    return f":1:{hashlib.sha1(b'%d' % number).hexdigest()}"


@pytest.fixture
def fill_late(wire_of):
    """`fill_late(key)` stores a value that was loaded before the key was invalidated."""

    def fill(key):
        web, admin = wire_of("web1"), wire_of("admin")
        admin.ask(f"delete {key}")
        assert web.get(key) is None
        admin.ask(f"delete {key}")
        return web.store("set", key, "old")

    return fill


def test_a_rule_reports_until_it_is_enforced(incident, cache, wire_of, fill_late, run, ask):
    web, admin = wire_of("web1"), wire_of("admin")
    fill_late("product:7:status")
    admin.set('say:"é\\:1', "v", exptime=int(time.time() * 1000))

    output = run("doctor")
    rules = pasted(output)
    assert [sorted(rule) for rule in rules] == [
        ["drop_races", "keys", "mode", "name"],
        ["keys", "max_age", "mode", "name"],
    ]
    assert "`memglass rules` counts what it would have done" in flat(output.replace("#", ""))

    cache.reload(rules=rules)
    assert fill_late("product:8:status") == "STORED"
    assert ask("rules")[0]["actions"]["drop_stale_fill"] == 1
    assert "# To stop this" not in run("doctor")

    cache.reload(rules=enforced(rules))
    assert admin.ask('mg say:"é\\:1 t') == "HD t86400"
    admin.set("product:5:status", "on_sale")
    assert web.store("set", "product:5:status", "sold_out") == "NOT_STORED"


def test_keys_that_have_a_rule_get_no_second_one(cache, incident, run):
    cache.reload(rules=[{"name": "shop", "keys": ["product:*"], "max_age": 9000}])
    output = run("doctor")
    assert pasted(output) == []
    assert "The rule shop has these keys" in output
    assert "#   drop_races = true" in output
    assert 'keys = ["product:*:status"]' in output


def test_a_rule_for_hashes_takes_in_no_other_key(cache, wire, fill_late, run, ask):
    for number in range(3000):
        wire.set(hashed(number), "rows")
    assert fill_late(hashed(1)) == "STORED"
    rules = pasted(run("doctor"))
    wire.set(":1:site_settings", "v")
    assert {it["pattern"]: it["items"] for it in ask("keys")}[":1:*"] == 3000

    cache.reload(rules=enforced(rules))
    assert fill_late(hashed(5000)) == "NOT_STORED"
    assert ask("rules", ":1:site_settings") == []


def test_a_pattern_that_catches_another_family_is_narrowed(cache, wire, fill_late, run, ask):
    for number in range(10, 60):
        wire.set(f"product:{number}", "page")
        wire.set(f"product:{number}:views", "0")
        wire.ask(f"incr product:{number}:views 1")
    fill_late("product:17")
    assert [rule["keys"] for rule in pasted(run("doctor"))] == [["product:??"]]


def write_back(wire, key):
    wire.set(key, wire.get(key) + b"x")


STATEFUL = {
    "written back": write_back,
    "renewed": lambda wire, key: wire.set(key, wire.get(key)),
    "counted": lambda wire, key: wire.ask(f"incr {key} 1"),
    "appended to": lambda wire, key: wire.store("append", key, "1"),
    "swapped": lambda wire, key: wire.store("cas", key, "2", cas=wire.gets(key).cas),
    "touched": lambda wire, key: wire.ask(f"touch {key} 60"),
    "claimed": lambda wire, key: wire.store("add", f"{key}0", "1"),
    "marked": lambda wire, key: wire.get(f"{key}0") or wire.set(f"{key}0", "1"),
}


@pytest.mark.parametrize("use", STATEFUL)
def test_a_family_that_holds_state_gets_no_rule(use, wire, fill_late, ask, run):
    wire.set("app:1", "1")
    STATEFUL[use](wire, "app:1")
    fill_late("app:2")
    wire.set("app:3", "v", exptime=int(time.time() * 1000))
    fill_late("product:2")

    groups = {(it["finding"], it["pattern"]): it for it in ask("doctor")}
    assert {name: it["holds_state"] for name, it in groups.items()} == {
        ("stale_fill", "app:*"): True,
        ("far_future", "app:*"): True,
        ("stale_fill", "product:*"): False,
    }
    assert [rule["keys"] for rule in pasted(run("doctor"))] == [["product:*"]]
    assert "the last write undid the other's change" in flat(run("doctor"))


def test_a_lost_update_gets_no_rule(wire_of, ask):
    first, second = wire_of("web1"), wire_of("web2")
    first.set(":1:throttle_anon_10.0.0.1", "a")
    seen = first.get(":1:throttle_anon_10.0.0.1")
    second.ask("delete :1:throttle_anon_10.0.0.1")
    first.set(":1:throttle_anon_10.0.0.1", seen + b"b")
    assert [(it["finding"], it["holds_state"], it["remedy"]) for it in ask("doctor")] == [
        ("lost_update", True, None)
    ]


@pytest.mark.parametrize(
    "key",
    [
        "session:abc123",
        "AIOHTTP_SESSION_4f",
        "ci_session:a",
        "9_session",
        "shop:idempotency:7",
        "refresh_token:7",
        "api:Yq7ZkT2vXw9LpB4mRj6YcN8sHd3FgA5e",
    ],
)
def test_a_key_that_is_named_as_state_gets_no_rule(key, wire_of, ask):
    wire_of("web1").set(key, "a")
    wire_of("web2").set(key, "b")
    assert [(it["finding"], it["remedy"]) for it in ask("doctor")] == [("blind_overwrite", None)]


def test_no_writer_is_locked_out_on_a_guess(cache, wire_of, ask):
    wire_of("cron").set("report:1", "a", flags=1)
    cache.advance(10)
    wire_of("web1").set("report:1", "b", flags=2)
    assert [(it["finding"], it["remedy"]) for it in ask("doctor")] == [("flags_changed", None)]


def flood(wire, count, first=0):
    for number in range(first, first + count):
        wire.set(f"export:{number}", os.urandom(40_000))


@pytest.mark.memglass(memory="8m")
def test_a_flood_in_a_full_cache_gets_a_cap(wire, run):
    flood(wire, 600)
    assert [(it["keys"], it["max_memory"]) for it in pasted(run("doctor"))] == [
        (["export:*"], "5%")
    ]


@pytest.mark.memglass(memory="8m")
def test_a_flood_that_holds_state_gets_none(wire, ask, run):
    wire.set("export:0", "draft")
    write_back(wire, "export:0")
    flood(wire, 600)
    assert [(it["finding"], it["remedy"]) for it in ask("doctor")] == [("never_read", None)]
    assert "These keys hold state" in run("doctor")


def test_a_cache_that_is_filling_says_so_and_caps_nothing(wire, ask, run):
    for number in range(3000):
        assert wire.get(f"product:{number}") is None
        wire.set(f"product:{number}", "page")
    assert [(it["finding"], it["remedy"]) for it in ask("doctor")] == [("never_hit", None)]
    assert "The cache is still filling" in run("doctor")


def test_a_heartbeat_gets_no_max_age(cache, wire, ask):
    for _ in range(20):
        wire.set("shop:active", '{"host": "web1"}', exptime=20)
        cache.advance(5)
    assert [(it["finding"], it["remedy"]) for it in ask("doctor")] == [("ttl_kept_alive", None)]


@pytest.mark.memglass(memory="8m")
def test_a_flood_of_which_a_few_are_read_gets_no_cap(wire, ask, run):
    flood(wire, 300)
    ask("keys")
    assert sum(bool(wire.get(f"export:{number}")) for number in range(297, 300))
    flood(wire, 900, first=300)
    assert [(it["finding"], it["remedy"]) for it in ask("doctor")] == [("never_read", None)]
    assert "A few of these are read" in flat(run("doctor"))


@pytest.mark.memglass(memory="8m")
def test_a_family_is_listed_once_after_its_rule_is_pasted(cache, wire, ask, run):
    flood(wire, 600)
    cache.reload(rules=pasted(run("doctor")))
    flood(wire, 600)
    [group] = ask("doctor")
    assert (group["pattern"], group["remedy"]) == ("export:*", None)
    assert group["family"]["memory_share"] > 0.75


def test_a_rules_name_has_nothing_of_a_secret():
    group = FindingGroup("far_future", "*", 1, None, rule_keys=("api:key:5f4dcc3b5aa765d61d83",))
    assert 'name = "api-key"' in with_remedies([group])[0].remedy
