"""Reports of several nodes become one, in the shape that a single server gives."""

from memglass.reports import top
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
