"""A load test is only worth running if a faulty cache fails it."""

import socket
import socketserver
import threading
from types import SimpleNamespace

import pytest


class CarelessCache(socketserver.StreamRequestHandler):
    """Takes every write as a plain set, whatever its condition, or only pretends to."""

    def handle(self):
        try:
            for line in self.rfile:
                self.wfile.write(self.answer(*line.split()))
        except ConnectionError:
            pass

    def answer(self, command, key, *arguments):
        items = self.server.items
        if command == b"delete":
            return b"DELETED\r\n" if items.pop(key, None) else b"NOT_FOUND\r\n"
        if command in (b"get", b"gets"):
            if (value := items.get(key)) is None:
                return b"END\r\n"
            token = b" 1" if command == b"gets" else b""
            return b"VALUE %s 0 %d%s\r\n%s\r\nEND\r\n" % (key, len(value), token, value)
        value = self.rfile.read(int(arguments[2]) + 2)[:-2]
        if command != self.server.pretends_to:
            items[key] = value
        return b"STORED\r\n"


@pytest.fixture
def careless():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), CarelessCache) as cache:
        cache.address, cache.items, cache.pretends_to = cache.server_address, {}, None
        threading.Thread(target=cache.serve_forever, args=[0.01]).start()
        yield cache
        cache.shutdown()


def test_a_wrong_value_fails(run_locust, server, wire):
    wire.set(b"loadtest:product:300:0", b"x" * 300)
    run_locust([server], "LookAside", "--keys", 1).assert_failed("wrong value")


def test_a_cas_that_does_not_compare_oversells(run_locust, careless):
    run = run_locust([careless], "FlashSale")
    run.assert_failed("oversold: a unit went to two buyers")


def test_the_last_check_finds_a_sale_that_left_the_stock_unchanged(run_locust, careless):
    careless.pretends_to = b"cas"
    run = run_locust([careless], "FlashSale", "-u", 1, "--tasks-per-second", 0.1)
    run.assert_failed("oversold: sold units are still in stock")


def test_a_replace_that_brings_a_login_back_fails(run_locust, careless):
    run_locust([careless], "Logins").assert_failed("stored, expected not_stored")


def test_a_dead_node_is_a_failure_and_not_a_miss(run_locust):
    # Bound, so that the port stays ours, but not listening.
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        run = run_locust([SimpleNamespace(address=reserved.getsockname())], "LookAside")
    run.assert_failed("ConnectionRefusedError")
    assert list(run.rows) == ["get product failed"]


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        ([], "name the cache with -H HOST:PORT"),
        (["-H", "http://127.0.0.1:0"], "is a URL; give HOST:PORT alone"),
        (["-H", "127.0..1:0"], "is not HOST:PORT or the path of a socket"),
    ],
)
def test_a_bad_host_gets_one_clear_line(start_locust, host, cause):
    locust = start_locust("--headless", "-t", "1s", *host)
    assert locust.popen.wait(60) == 1
    assert cause in locust.log
    assert "Traceback" not in locust.log
