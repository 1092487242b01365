"""`delete --pattern` covers all nodes, memcached among them."""

import json
import signal

import pytest

from pool.nodes import Node
from serve.helpers import write_many
from support import memcached

DELETE = ("delete", "--pattern", "old:*")


def fill(nodes):
    for node in nodes:
        write_many(node.wire, 1200, prefix=b"old")
        write_many(node.wire, 5, prefix=b"new")
    return nodes


def left(nodes):
    return [int(node.wire.stats()["curr_items"]) for node in nodes]


def test_it_deletes_on_every_node(make_node, real_memcached, ask):
    nodes = fill([make_node(), real_memcached, make_node()])
    assert real_memcached.wire.ask("ms b2xkOiBh 1 b\r\nx") == "HD"  # "old: a"
    real_memcached.wire.set("old:" + "%" * 240, "v")
    counted = ask(nodes, *DELETE, "--dry-run")
    assert (counted["matched"], counted["deleted"], left(nodes)) == (3602, 0, [1205, 1207, 1205])
    assert ask(nodes, *DELETE, "--yes")["deleted"] == 3602
    assert left(nodes) == [5, 5, 5]


def test_a_killed_node_is_named_and_the_others_are_cleared(make_node, mortal, run):
    first, _, last = nodes = fill([make_node(), mortal, make_node()])
    mortal.server.stop(signal.SIGKILL)
    result = run(nodes, *DELETE, "--yes", "--json", status=1)
    assert json.loads(result.stdout)["deleted"] == 2400
    assert result.stderr == f"memglass: error: {mortal}: Connection refused\n"
    assert left([first, last]) == [5, 5]


@pytest.mark.parametrize("flags", [["-X"], ["-o", "no_lru_crawler"]], ids=" ".join)
def test_a_memcached_that_cannot_be_listed_is_a_failure(make_node, make_wire, cleanup, run, flags):
    process = cleanup.enter_context(memcached.running(*flags))
    nodes = fill([make_node(), Node(process, make_wire(process))])
    result = run(nodes, *DELETE, "--yes", status=1)
    assert result.stderr.startswith(f"memglass: error: {nodes[1]}: the server answered: ")
    assert left(nodes) == [5, 1205]
