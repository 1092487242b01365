"""`rules` and `delete` across nodes."""

import json


def test_counts_add_up_and_a_missing_rule_is_marked(make_server, make_wire, run_at):
    rules = [{"name": "shop", "keys": ["p:*"], "max_age": 60}]
    nodes = [make_server(rules=rules), make_server(rules=rules), make_server()]
    for node in nodes:
        make_wire(node).set("p:1", "v")
    pool = ",".join(node.location for node in nodes)

    assert run_at(pool, "rules") == "shop  p:*  (on 2 of 3 nodes)\n  max_age 1m  cut 2 TTLs\n"
    assert json.loads(run_at(pool, "delete", "--pattern", "p:*", "-y", "--json"))["deleted"] == 3
