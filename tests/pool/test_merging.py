"""Reports of several nodes become one, in the shape that a single server gives."""

import json
import signal

from msgspec import structs

from memglass.reports import doctor, top
from memglass.reports.stats import Stats


def test_clients_adds_up_each_writer(make_node, make_wire, ask):
    nodes = [make_node(listen=[f"tag[{name}]:127.0.0.1:0"]) for name in ("cron", "web", "web")]
    make_wire(nodes[1].server).ask("mn")
    writers = ask(nodes, "clients")
    assert [(row["writer"], row["open"]) for row in writers] == [("web", 5), ("cron", 2)]
    assert writers[0].keys() == ask(nodes[:1], "clients")[0].keys()


def test_top_keeps_its_shape(nodes, ask, run):
    for number, node in enumerate(nodes):
        node.wire.set("kept", "v")
        node.wire.set(f"late:{number}", "v", exptime=2_592_001)
    merged, single = ask(nodes, "top", "-n", 0.1), ask(nodes[:1], "top", "-n", 0.1)
    assert merged.keys() == single.keys()
    assert merged["limit_bytes"] == 3 * single["limit_bytes"]
    assert [event["key"] for event in merged["findings"]] == ["late:2", "late:1", "late:0"]
    assert run(nodes, "top", "-n", 0.1).stdout.startswith("memglass, 3 nodes\n")


def test_top_weighs_nodes_by_their_traffic():
    def activity(hits, misses, **keys):
        rates = dict.fromkeys(top.RATES, 0.0) | {"hits": hits, "misses": misses}
        hot = [top.HotKey(*entry) for entry in keys.items()]
        rankings = top.Rankings(keys=hot, writers=[top.BusyWriter("web", hits)], findings=[])
        return top.Activity(Stats("node", {}), rates, hits / (hits + misses), rankings)

    merged = top.merge([activity(90, 0, a=5, b=4), activity(0, 10, c=6, b=3)])
    assert merged.hit_ratio == 0.9
    assert [(hot.key, hot.per_second) for hot in merged.rankings.keys] == [
        ("b", 7),
        ("c", 6),
        ("a", 5),
    ]
    assert merged.rankings.writers == [top.BusyWriter("web", 90)]


def test_rounded_rates_do_not_move_the_hit_ratio():
    def sample(hits, misses, seconds):
        stats = Stats("node", {"get_hits": str(hits), "get_misses": str(misses)})
        return top.Sample(stats, seconds, top.Rankings(keys=[], writers=[], findings=[]))

    idle, slow = (top.between(sample(0, 0, 0), sample(it, 3 * it, 7)) for it in (0, 1))
    assert top.merge([slow, idle, slow]).hit_ratio == 0.25
    assert top.merge([idle, idle]).hit_ratio is None


def test_doctor_adds_up_cases_and_keeps_the_latest_example(nodes, ask, run):
    for number, node in enumerate([*nodes, nodes[1]]):
        node.wire.set(f"late:{number}", "v", exptime=2_592_001)
    (group,) = ask(nodes, "doctor")
    assert (group["pattern"], group["count"], group["example"]["key"]) == ("late:*", 4, "late:3")
    assert group.keys() == ask(nodes[:1], "doctor")[0].keys()
    assert "late:*  4 times" in run(nodes, "doctor", "--fail", status=1).stdout


def test_doctor_ranks_the_whole_pool():
    def group(finding, count, severity, **more):
        return doctor.FindingGroup(finding, "k:*", count, None, severity, **more)

    def node(crowd, figures):
        waste = group("never_read", 5, "low", family=doctor.FamilyFigures(*figures))
        return [group("stampede", 3, "low", connections=crowd), waste]

    lost = group("stale_fill", 1, "high", rule_keys=("k:*",))
    merged = doctor.merge([node(8, (1, 50, 0.5)), [lost], node(30, (2, 270, 0.9))])
    assert "stale_fill" in merged[0].remedy
    assert [structs.replace(group, remedy=None) for group in merged] == [
        lost,
        group("never_read", 10, "low", family=doctor.FamilyFigures(3, 320, 0.8)),
        group("stampede", 6, "low", connections=30),
    ]


def test_one_node_is_enough_to_narrow_a_rule_or_hold_it_back():
    def node(*rule_keys, **more):
        return [doctor.FindingGroup("stale_fill", "k:*", 1, None, rule_keys=rule_keys, **more)]

    (narrowed,) = doctor.merge([node("k:*"), node("k:?"), node("k:?", "k:??")])
    assert 'keys = ["k:?", "k:??"]' in narrowed.remedy
    assert doctor.merge([node("k:*"), node("k:*", holds_state=True)])[0].remedy is None


def test_keys_adds_up_each_family(make_node, ask, run):
    nodes = [make_node(families={"carts": ["cart:*"], "pages": ["page:*"]}) for _ in range(3)]
    for node in nodes:
        node.wire.set("cart:1", bytes(1000))
        node.wire.get("cart:1")
        node.wire.get("cart:2")
    nodes[0].wire.set("page:1", bytes(2000))
    carts, pages = ask(nodes, "keys")
    assert (carts["name"], carts["items"], carts["hits"], pages["items"]) == ("carts", 3, 3, 1)
    assert (carts["miss_reasons"]["unknown"], carts["writers"]) == (3, {"127.0.0.1": 3})
    assert carts.keys() == ask(nodes[:1], "keys")[0].keys()
    assert "written by 127.0.0.1" in run(nodes, "keys").stdout


def test_rules_adds_up_the_nodes_that_answer(make_node, mortal, real_memcached, run):
    rule = {"name": "stock", "keys": ["stock:*"], "require_cas": True}
    nodes = [make_node(rules=[rule]), make_node(rules=[rule])]
    for node in nodes:
        node.wire.ask("set stock:1 0 0 1\r\n5")
        node.wire.ask("set stock:1 0 0 1\r\n4")
    mortal.server.stop(signal.SIGKILL)
    result = run([*nodes, mortal, real_memcached], "rules", "--json", status=1)
    (row,) = json.loads(result.stdout)
    assert (row["name"], row["nodes"], sum(row["actions"].values())) == ("stock", 2, 2)
    assert f"error: {mortal}: Connection refused" in result.stderr
    assert f"note: {real_memcached} is left out" in result.stderr
