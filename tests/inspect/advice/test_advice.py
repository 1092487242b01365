"""Real applications still work once all the advice of `doctor` and `size` has been followed.

Each is the same shop. It has logins, a throttled API, products that it caches by name, listings
that it caches by the hash of their query, its settings, and exports that nobody reads. A request
with a `Pause` header connects to that port before it writes to the cache, and waits until the
connection is closed. So requests overlap in the same way on every run.
"""

import json
import re
import select
import socket
import sqlite3
import sys
import tomllib
from contextlib import closing
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from itertools import count
from pathlib import Path

import pytest

import memglass
from support.frameworks import require, require_laravel
from support.process import Process, free_port

HERE = Path(__file__).parent
# `size` can name a quarter, and `cache_memlimit` takes no less than 8.
MEMORY_MIB = 32
# Half as much again as the memory, at 30 KB each.
EXPORTS = 1600
USERS = range(1, 21)
PRODUCTS = range(1, 41)
CHANGED_PRODUCTS = PRODUCTS[-4:]
ALL_PRODUCTS = ",".join(map(str, PRODUCTS))
PAGES = ["/settings", *(f"/{kind}/{ALL_PRODUCTS}" for kind in ("products", "listings"))]
CALL_LIMIT = 4


def django(start):
    require("Django's REST framework", sys.executable, "-c", "import rest_framework")
    require("django-cachalot", sys.executable, "-c", "import cachalot")
    with_threads = start(lambda port: [sys.executable, HERE / "django_shop.py", port])
    return with_threads, with_threads


def laravel(start):
    require_laravel()
    shop = HERE / "laravel_shop.php"
    return [start(lambda port: ["php", "-S", f"127.0.0.1:{port}", shop]) for _ in range(2)]


class Browser:
    """It sends a request to the first of two workers, and one that overlaps it to the second."""

    addresses = count(1)

    def __init__(self, workers):
        self.workers, self.cookies = workers, SimpleCookie()
        self.address = "10.0.{}.{}".format(*divmod(next(self.addresses), 256))

    def get(self, path):
        return self._receive(self._send(self.workers[0], path))

    def overlap(self, slow_path, *quick_paths):
        """The answers to all. The quick ones run while the slow one is about to write."""
        with socket.create_server(("127.0.0.1", 0)) as pauses:
            slow = self._send(self.workers[0], slow_path, Pause=pauses.getsockname()[1])
            select.select([pauses, slow.sock], [], [], 20)
            quick = [self._receive(self._send(self.workers[1], path)) for path in quick_paths]
            while pauses in select.select([pauses, slow.sock], [], [], 20)[0]:
                pauses.accept()[0].close()
            return [self._receive(slow), *quick]

    def _send(self, worker, path, **headers):
        cookies = "; ".join(f"{name}={it.value}" for name, it in self.cookies.items())
        headers |= {"Cookie": cookies, "X-Forwarded-For": self.address, "Connection": "close"}
        connection = HTTPConnection(*worker, timeout=20)
        connection.request("GET", path, headers=headers | {"Accept": "application/json"})
        return connection

    def _receive(self, connection):
        """The JSON, or None if the request was throttled."""
        with closing(connection), connection.getresponse() as response:
            body = response.read()
        assert response.status in (200, 429), body[:2000]
        for cookie in response.headers.get_all("Set-Cookie", []):
            self.cookies.load(cookie)
        return json.loads(body) if response.status == 200 else None


class Shop:
    def __init__(self, workers):
        self.workers, self.staff = workers, Browser(workers)
        self.logins = []
        self.first_exports = count(0, EXPORTS)

    def trade(self):
        """A day's traffic. Returns what went wrong, apart from stale products."""
        for user in USERS:
            self.logins.append((user, browser := Browser(self.workers)))
            browser.get(f"/login/{user}")
        for _, browser in self.logins:
            browser.get("/account")
            browser.overlap("/account", "/account")
        for page in PAGES:
            self.staff.get(page)
        most_calls = max(self.calls_allowed() for _ in range(2))
        self.stale_products = sum(map(self.goes_stale, CHANGED_PRODUCTS))
        for page in 12 * PAGES:  # Enough reads for `size` to give advice.
            self.staff.get(page)
        self.staff.get(f"/export/{next(self.first_exports)}/{EXPORTS}")
        harm = {
            "logged out": sum(it.get("/account")["user"] != user for user, it in self.logins),
            # REST framework's throttle counts two calls that overlap as one.
            "calls over the limit": max(most_calls - 2 * CALL_LIMIT, 0),
            "missed": [page for page in PAGES if self.staff.get(page)["queries"]],
        }
        return {what: extent for what, extent in harm.items() if extent}

    def calls_allowed(self):
        client = Browser(self.workers)
        answers = [client.get("/api")]
        for _ in range(2 * CALL_LIMIT):
            answers += client.overlap("/api", "/api")
        return answers.count({})

    def goes_stale(self, id):
        """Renames a product while each of its pages is being loaded."""
        listing, product = f"/listings/{id}", f"/products/{id}"
        self.staff.get(f"/rename/{id}/first")
        self.staff.overlap(listing, f"/rename/{id}/second", listing)
        self.staff.overlap(product, f"/rename/{id}/third")
        return self.staff.get(product)["names"] != ["third"]


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "memglass.toml"
    path.write_text(f'memory = "{MEMORY_MIB}m"\n')
    return path


@pytest.fixture
def server(config, cleanup):
    return cleanup.enter_context(memglass.Server(config, port=0))


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        for table, ids in {"users": USERS, "products": PRODUCTS}.items():
            database.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, name TEXT)")
            database.executemany(f"INSERT INTO {table} VALUES (?, 'old')", zip(ids))
    return path


@pytest.fixture(params=[django, laravel])
def shop(request, server, database, cleanup):
    env = {"CACHE_PORT": server.address[1], "CALL_LIMIT": CALL_LIMIT, "DATABASE": database}

    def start(command):
        port = free_port()
        worker = Process(command(port), {name: str(value) for name, value in env.items()})
        cleanup.enter_context(worker).wait_for_listener(("127.0.0.1", port))
        return worker.address

    return Shop(request.param(start))


def stampede(key, wires):
    """Ten more workers load one of the shop's keys together."""
    value, flags, _ = wires[0].gets(key) or (None, 0, 0)
    if value is not None:
        wires[0].ask(f"delete {key}")
        assert not any(wire.get(key) for wire in wires)
        for wire in wires:
            wire.set(key, value, flags=flags, exptime=3600)


@pytest.mark.slow
def test_an_application_works_after_all_the_advice(shop, server, config, wire, make_wire, run_at):
    assert shop.trade() == {}
    assert shop.stale_products == len(CHANGED_PRODUCTS)

    crowd = [make_wire(server) for _ in range(10)]
    for group in json.loads(run_at(server.address, "doctor", "--json")):
        if group["example"]:
            stampede(group["example"]["key"], crowd)

    doctor, size = (run_at(server.address, command) for command in ("doctor", "size"))
    advice = "".join(doctor.partition("\n#")[1:])
    config.write_text(config.read_text() + re.sub(r"(?m)^mode = .*\n?", "", advice))
    server.reload()
    if (named := re.search(r"-m\s+(\d+)", size)) and int(named[1]) < MEMORY_MIB:
        assert wire.ask(f"cache_memlimit {named[1]}") == "OK"

    assert shop.trade() == {}, advice
    assert shop.stale_products == 0, advice
    rules = json.loads(run_at(server.address, "rules", "--json"))
    assert any(rule["actions"].get("evict_over_cap") for rule in rules), advice
    assert any(rule["coalesce"] and rule["refresh_early"] for rule in rules), advice
    assert {rule.get("mode") for rule in tomllib.loads(advice)["rules"]} == {"report"}
