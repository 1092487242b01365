"""The HotKeys scenario, without and with the rules that it is there to show."""

import re

RULE = {"name": "pages", "keys": ["loadtest:hot:*"], "drop_races": True, "refresh_early": True}


def test_the_rules_save_most_loads(run_locust, make_server):
    loads = []
    for rules in [], [RULE | {"coalesce": 2}]:
        run = run_locust([make_server(rules=rules)], "HotKeys", "-u", 30, "-t", "3s")
        run.assert_passed()
        loads.append(int(re.search(r"Hot keys: (\d+) loads .* stale reads, .* p99 ", run.log)[1]))
    assert loads[1] < loads[0] / 2
