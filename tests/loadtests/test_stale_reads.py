"""The StaleReads scenario, without and with the rule that it is there to show."""

BUSY = ("StaleReads", "-u", 20, "-t", "2s", "--rows", 20, "--update-percent", 10)


def test_plain_clients_read_stale_values(run_locust, server):
    run_locust([server], *BUSY).assert_failed("is there a rule with drop_races?")


def test_drop_races_leaves_none(run_locust, make_server):
    rules = [{"name": "rows", "keys": ["loadtest:row:*"], "drop_races": True}]
    run = run_locust([make_server(rules=rules)], *BUSY)
    run.assert_passed()
    assert "0 stale values left in the cache, 0 of " in run.log
    assert run.count("set row not_stored") > 0
    assert run.count("get row hit") > 0
