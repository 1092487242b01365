"""`stats` and `ping` show a row for each node, and point out those that differ."""

import pytest

from memglass.reports import balance
from memglass.reports.ping import Ping
from memglass.reports.stats import Stats
from memglass.views import nodes as view
from serve.helpers import write_many


def test_stats_has_a_row_for_each_node_and_their_sum(nodes, run):
    for count, node in enumerate(nodes, 1):
        write_many(node.wire, count)
    rows = [line.split() for line in run(nodes, "stats").stdout.splitlines()]
    items = [(row[0], row[-5]) for row in rows[1:]]
    assert items == list(zip([*map(str, nodes), "All"], "1236", strict=True))


def test_stats_json_is_each_nodes_own_with_its_address(nodes, ask):
    documents = ask(nodes, "stats", "settings")
    assert documents == [{"server": str(node)} | ask([node], "stats", "settings") for node in nodes]


def test_a_group_is_listed_under_each_node(nodes, run):
    nodes[0].wire.set("k", "v")
    sections = run(nodes, "stats", "items").stdout.split("\n\n")
    assert [section.split()[0] for section in sections] == list(map(str, nodes))
    assert ["Nothing to list." in section for section in sections] == [False, True, True]


def test_stats_names_the_node_that_holds_too_much(nodes, run):
    for count, node in zip([200, 1000, 220], nodes, strict=True):
        write_many(node.wire, count)
    words = " ".join(run(nodes, "stats").stdout.split())
    assert f"! Imbalance: {nodes[1]} holds 1,000 items, and the others 210 each." in words


@pytest.mark.parametrize(
    ("items", "named"),
    [
        ([1000, 1200, 900], []),
        ([1, 50, 2], []),
        ([1000, 5000, 1000], [1]),
        ([1000, 0, 1000], [1]),
        ([5000, 1000], [0]),
        ([1000, 1000, 1000, 9000, 10], [3, 4]),
        ([1000], []),
    ],
)
def test_only_the_odd_node_is_named(items, named):
    nodes = [Stats(str(index), {"curr_items": str(count)}) for index, count in enumerate(items)]
    assert [int(outlier.server) for outlier in balance.of_stats(nodes)] == named


def test_a_node_that_restarted_does_not_look_idle():
    nodes = [
        Stats(str(up), {"uptime": str(up), "cmd_get": str(500 * up)}) for up in (60, 9000, 9001)
    ]
    assert list(balance.of_stats(nodes)) == []


@pytest.mark.parametrize(
    ("uptimes_and_items", "named"),
    [
        ([(9000, 5000), (60, 10)], []),
        ([(9000, 5000), (9000, 5000), (60, 10)], []),
        ([(9000, 5000), (60, 10), (60, 10)], []),
        ([(9000, 5000), (9000, 1000), (60, 10)], [0]),
        ([(60, 5000), (9000, 1000), (9000, 1000)], [0]),
        ([(60, 5000), (60, 5000), (9000, 10)], [2]),
    ],
)
def test_a_node_that_is_filling_again_puts_no_blame_on_any(uptimes_and_items, named):
    nodes = [
        Stats(str(index), {"uptime": str(uptime), "curr_items": str(items)})
        for index, (uptime, items) in enumerate(uptimes_and_items)
    ]
    assert [int(outlier.server) for outlier in balance.of_stats(nodes)] == named


def test_a_reset_blames_no_node_and_hides_no_busy_one(nodes, run):
    def serve(*requests):
        for count, node in zip(requests, nodes, strict=True):
            node.wire.send("mg k q\r\n" * count)
            assert node.wire.ask("mn") == "MN"
            node.server.advance(100)
        return " ".join(run(nodes, "stats").stdout.split()).partition("!")[2]

    assert serve(10_000, 10_000, 10_000) == ""
    assert nodes[0].wire.ask("stats reset") == "RESET"
    assert serve(10_000, 10_000, 10_000) == ""
    assert [node.wire.ask("stats reset") for node in nodes] == ["RESET"] * 3
    assert serve(10_000, 40_000, 10_000).startswith(f" Imbalance: {nodes[1]} averages")


def test_ping_names_the_slow_node():
    def shown(*delays):
        return view.render_pings([Ping(f"n{n}", "1.6.45", ms) for n, ms in enumerate(delays)])

    assert shown(0.2, 80, 0.4).endswith("! Slow: n1 took 80.00 ms, and others 0.30 ms.")
    assert "!" not in shown(0.2, 3, 0.4)
