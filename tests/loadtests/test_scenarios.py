"""Each scenario, briefly, against a healthy server."""

import json
from contextlib import closing

from pymemcache import Client


def test_look_aside_counts_misses_apart_from_failures(run_locust, server):
    run = run_locust([server], "LookAside", "--keys", 1000)
    run.assert_passed()
    assert run.count("get product hit") > 0
    assert run.count("get product miss") > 0
    # Each of the 4 users may be stopped with a request in flight.
    assert 0 <= int(server.stats()["curr_items"]) - run.count("add product stored") <= 4
    # In milliseconds, this would read 0.
    assert run.rows["get product hit"].least_time > 1


def test_a_revoked_login_is_not_stored_and_logs_in_again(run_locust, server):
    run = run_locust([server], "Logins")
    run.assert_passed()
    assert run.count("replace login stored") > 0
    assert run.count("replace login not_stored") > 0
    assert run.count("add login stored") > 4
    assert 0 <= run.count("add login stored") - run.count("replace login not_stored") <= 4


def test_flash_sale_sells_exactly_the_stock(run_locust, server):
    run = run_locust([server], "FlashSale", "--stock", 20)
    run.assert_passed()
    assert run.count("cas stock stored") == 20
    assert "20 of 20 units sold, 0 left" in run.log


def test_memory_pressure_evicts_without_failures(run_locust, make_server):
    server = make_server(memory="2m")
    run = run_locust([server], "MemoryPressure", "-t", "2s")
    run.assert_passed()
    assert int(server.stats()["evictions"]) > 0
    assert run.count("get blob hit") > 0
    assert run.count("get blob miss") > 0


def test_users_keep_to_a_set_pace(run_locust, server):
    run = run_locust([server], "LookAside", "--tasks-per-second", 5)
    run.assert_passed()
    assert run.count("get product hit") + run.count("get product miss") <= 4 * 10


def test_logins_are_read_beside_a_flood_that_evicts(run_locust, make_server):
    server = make_server(memory="2m")
    run = run_locust([server], "PageFlood", "--visitors", 20)
    run.assert_passed()
    assert int(server.stats()["evictions"]) > 0
    assert run.count("get visitor hit") > run.count("set page stored") > 0


def test_json_values_are_documents_that_every_user_agrees_on(run_locust, server):
    run = run_locust([server], "JsonValues", "--orders", 50)
    run.assert_passed()
    assert run.count("get order hit") > 0
    with closing(Client(server.address)) as client:
        assert json.loads(client.get("loadtest:order:0"))["id"] == 0
