"""`memglass clients`: who leaks connections, and who churns them."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.process import wait_until


@pytest.fixture
def usage(ask):
    figures = "open", "idle", "opened", "requests"
    return lambda: {row["writer"]: {it: row[it] for it in figures} for row in ask("clients")}


def flat(text):
    return " ".join(text.split())


def test_names_who_leaks_and_who_churns(cache, wire_of, usage, run):
    for _ in range(120):
        wire_of("cron").get("job")
    for _ in range(150):
        with socket.create_connection(cache.door("web1")) as connection:
            connection.sendall(b"get a b c\r\n")
            assert connection.recv(99) == b"END\r\n"
    healthy = wire_of("web2")
    healthy.ask(*["mg k q"] * 5000, "mn")
    wait_until(lambda: usage()["web1"]["open"] == 0)

    rows = usage()

    assert next(iter(rows)) == "cron"
    assert rows["cron"] == {"open": 120, "idle": 0, "opened": 120, "requests": 120}
    assert rows["web1"] == {"open": 0, "idle": 0, "opened": 150, "requests": 150}
    assert rows["web2"] == {"open": 1, "idle": 0, "opened": 1, "requests": 5001}
    output = run("clients", env={"COLUMNS": "80"})
    assert max(map(len, output.splitlines())) <= 80
    assert "cron may be leaking connections: it holds 120 open" in flat(output)
    assert "web1 churns connections: it has opened 150" in flat(output)
    assert output.count("!") == 2


def test_a_large_pool_is_a_leak_only_once_it_falls_silent(cache, wire_of, usage, run):
    pool = [wire_of("web1") for _ in range(100)]
    for connection in pool:
        connection.ask(*["mg k q"] * 30, "mn")
    assert "!" not in run("clients")

    cache.advance(61)
    pool[0].ask("mn")

    assert usage()["web1"]["idle"] == 99
    assert "99 have been silent for a minute" in flat(run("clients"))


def test_stats_reset_keeps_only_the_open_connections(wire, wire_of, usage):
    kept, closed = wire_of("web1"), wire_of("web1")
    kept.ask("mn")
    closed.send("quit\r\n")
    wait_until(lambda: usage()["web1"] == {"open": 1, "idle": 0, "opened": 2, "requests": 1})

    wire.ask("stats reset")
    kept.ask("mn")

    assert usage()["web1"] == {"open": 1, "idle": 0, "opened": 1, "requests": 1}


def test_a_connection_counts_for_its_login(make_server, make_wire, run_at, tmp_path):
    (tmp_path / "users").write_text("shop:secret\n")
    server = make_server(auth_file=tmp_path / "users")
    assert make_wire(server).ask("set login 0 0 11", "shop secret") == "STORED"
    assert make_wire(server).ask("clients") == "CLIENT_ERROR unauthenticated"
    login = {"MEMGLASS_USERNAME": "shop", "MEMGLASS_PASSWORD": "secret"}

    rows = json.loads(run_at(server.address, "clients", "--json", env=login))

    assert [(row["writer"], row["open"]) for row in rows] == [("shop", 2), (None, 1)]
    assert "(not logged in)" in run_at(server.address, "clients", env=login)


@pytest.mark.memglass(allow_dump=False)
def test_it_can_be_turned_off(run):
    assert "clients is turned off on this server (by -X)" in run("clients", status=1)


SITE = """
import sys
from django.conf import settings
from django.core.cache import caches
from django.core.signals import request_finished

stock = "django.core.cache.backends.memcached.PyMemcacheCache"
settings.configure(CACHES={
    "default": {"BACKEND": stock, "LOCATION": sys.argv[1]},
    "kept": {"BACKEND": "__main__.PersistentCache", "LOCATION": sys.argv[2]},
})
for _ in range(30):
    caches["default"].get("k"), caches["kept"].get("k")
    request_finished.send(None)
"""


def test_the_manuals_cure_for_djangos_churn(cache, usage):
    manual = (Path(__file__).parents[2] / "docs/troubleshooting.md").read_text()
    cure = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    doors = ["{}:{}".format(*cache.door(writer)) for writer in ("web1", "web2")]

    subprocess.run([sys.executable, "-c", cure + SITE, *doors], check=True)

    assert (usage()["web1"]["opened"], usage()["web2"]["opened"]) == (30, 1)
