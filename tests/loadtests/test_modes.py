"""The ways to run Locust: several nodes, several processes, workers and the web UI."""

import json
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from pymemcache import HashClient

from support.process import free_port


def test_keys_go_to_the_nodes_that_hash_client_would_pick(run_locust, make_server):
    nodes = [make_server() for _ in range(3)]
    run_locust(nodes, "LookAside", "--keys", 30, "--zipf-exponent", 0).assert_passed()
    held = sum(int(node.stats()["curr_items"]) for node in nodes)
    client = HashClient([node.address for node in nodes])
    found = client.get_many([f"loadtest:product:300:{rank}" for rank in range(30)])
    client.close()
    assert len(found) == held > 20


def test_a_socket_is_found_by_a_relative_path(run_locust, make_server, tmp_path):
    make_server(socket=tmp_path / "socket")
    run_locust([], "LookAside", "-H", "./socket").assert_passed()


@pytest.mark.slow
def test_every_scenario_at_once_in_two_processes(run_locust, server):
    port = free_port()
    ports = ["--master-bind-port", port, "--master-port", port]
    # Workers report every 3 seconds.
    run = run_locust([server], "--processes", 2, *ports, "--stock", 20, "-u", 8, "-t", "4s")
    run.assert_passed()
    for row in ["get product hit", "replace login stored", "set blob stored"]:
        assert run.count(row) > 0
    assert "20 of 20 units sold, 0 left" in run.log


@pytest.mark.slow
def test_a_workers_failure_fails_the_master(run_locust, start_locust, server, wire):
    wire.set(b"loadtest:product:300:0", b"not what was stored")
    port = free_port()
    start_locust("--worker", "--master-port", port)
    run = run_locust([server], "LookAside", "--master", "--master-bind-port", port, "-t", "4s")
    run.assert_failed("wrong value")


def test_the_web_ui_runs_a_sale_twice(start_locust, server):
    port = free_port()
    locust = start_locust("--web-port", port, "FlashSale")
    locust.wait_for_listener(("127.0.0.1", port))
    locust.wait_for_log(r"web interface at http://127\.0\.0\.1:")

    def post(path, **form):
        body = urlencode(form).encode()
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}", body) as reply:
            return json.load(reply)

    host = server.location
    for stock, sold_so_far in [(20, 20), (30, 50)]:
        assert post("swarm", user_count=4, spawn_rate=100, host=host, stock=stock)["success"]
        locust.wait_for(lambda total=sold_so_far: int(server.stats()["cas_hits"]) == total)
        assert post("stop")["success"]
        locust.wait_for_log(rf"of {stock} units sold, 0 left")
    assert locust.stop() == 0, locust.log
