"""Real Django, Rails and twemproxy: a crowd causes one load, and no stale value lasts."""

import json
import subprocess
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from support.frameworks import require
from support.process import Process, free_port, program, unavailable

READERS = 40
LOAD_SECONDS = 0.3
TTL = 60
RULE = {"name": "shop", "keys": [":1:p:*", "p/*"]}
# Longer than `doctor` would advise, so that a busy test machine cannot use it up.
COALESCE = {"coalesce": 10}

pytestmark = pytest.mark.slow


def in_threads(work):
    with ThreadPoolExecutor(READERS) as threads:
        return list(threads.map(lambda _: work(), range(READERS)))


@pytest.fixture
def django_at(cleanup):
    """`django_at(address, **options)` is a backend. Django gives each thread one of its own."""
    try:
        from django.core.cache.backends.memcached import PyMemcacheCache
    except ModuleNotFoundError:
        unavailable("Django is not installed")

    def connect(address, **options):
        options |= {"no_delay": True, "timeout": 20}
        backend = PyMemcacheCache("{}:{}".format(*address), {"OPTIONS": options})
        backend.get("connect")
        cleanup.callback(backend.close)
        return backend

    return connect


@pytest.fixture
def twemproxy(cache, cleanup, tmp_path):
    port, config = free_port(), tmp_path / "nutcracker.yml"
    node = "{}:{}".format(*cache.door("web1"))
    config.write_text(f"cache:\n  listen: 127.0.0.1:{port}\n  servers:\n    - {node}:1\n")
    options = ["-c", config, "-o", tmp_path / "log", "-a", "127.0.0.1", "-s", free_port()]
    proxy = cleanup.enter_context(Process([program("nutcracker"), *options]))
    proxy.wait_for_listener(("127.0.0.1", port))
    return proxy.address


@pytest.fixture
def backend(request, cache, django_at):
    """`backend()` is the calling thread's."""
    if request.param == "shared pool":
        shared = django_at(cache.door("web1"), use_pooling=True)
        return lambda: shared
    is_direct = request.param == "threads"
    address = cache.door("web1") if is_direct else request.getfixturevalue("twemproxy")
    return lambda: django_at(address)


def loads_of_a_crowd(backend, key, while_loading=lambda: None):
    loads, ready, loaded = [], threading.Barrier(READERS), threading.Event()

    def load():
        loads.append(thread := threading.get_ident())
        if loads[0] == thread:
            time.sleep(LOAD_SECONDS)
            while_loading()
            loaded.set()
        # No load ends before the first, which may move the server's clock.
        assert loaded.wait(20)
        return "page"

    def view():
        cache = backend()
        ready.wait()
        return cache.get_or_set(key, load, TTL)

    assert in_threads(view) == ["page"] * READERS
    return len(loads)


def assert_one_each(loads):
    """Until a pool has shown itself, a second read on the loader's connection may be its own."""
    *others, most = sorted(loads)
    assert (others, most <= 4) == ([1, 1, 1], True), loads


@pytest.mark.parametrize("backend", ["threads", "shared pool"], indirect=True)
def test_doctors_advice_leaves_django_one_load(backend, cache, ask):
    assert sum(loads_of_a_crowd(backend, f"p:{page}") for page in range(2)) > READERS
    (group,) = ask("doctor")
    (rule,) = tomllib.loads(group["remedy"])["rules"]
    assert (group["finding"], rule["refresh_early"]) == ("stampede", True)

    cache.reload(rules=[rule | {"mode": "enforce"} | COALESCE])
    assert_one_each([loads_of_a_crowd(backend, f"p:{page}") for page in range(2, 6)])


@pytest.mark.parametrize("backend", ["twemproxy"], indirect=True)
def test_behind_twemproxy_there_is_one_load_for_each_expiry(backend, cache, diagnosis, ask):
    # Slow loads make an early refresh early enough for a busy test machine.
    crowd = partial(loads_of_a_crowd, backend, "p:home", partial(cache.advance, 8))
    assert crowd() > READERS / 2
    assert [finding for finding, *_ in diagnosis()] == ["stampede"]
    cache.reload(rules=[RULE | COALESCE | {"refresh_early": True}])
    for _ in range(3):
        story = ask("explain", ":1:p:home")
        cache.advance(story["item"]["written_at"] + TTL - story["time"] - 14)
        assert crowd() == 1


@pytest.mark.parametrize("backend", ["threads", "shared pool", "twemproxy"], indirect=True)
@pytest.mark.parametrize("mode", ["report", "enforce"])
def test_no_stale_value_outlives_the_window_in_django(backend, cache, mode):
    cache.reload(rules=[RULE | {"drop_races": True, "mode": mode}])
    rows = iter(range(READERS))

    def race():
        key, view, admin = f"p:{(row := next(rows))}", backend(), backend()
        assert view.get(key) is None
        admin.delete(key) if row % 2 else admin.set(key, "new")
        if row % 4 < 2:
            admin.get(key)
        view.set(key, "old")
        return key

    keys = in_threads(race)
    cache.advance(30)
    stale = list(backend().get_many(keys).values()).count("old")
    assert stale == (READERS if mode == "report" else 0)


@pytest.fixture
def rails(cache):
    ruby = program("ruby")
    require("Rails", ruby, "-ractive_support", "-rdalli", "-rconnection_pool", "-e", "")

    def run(story, threads):
        site, address = (
            Path(__file__).with_name("rails_site.rb"),
            "{}:{}".format(*cache.door("web1")),
        )
        command = [ruby, site, address, story, str(threads), str(LOAD_SECONDS)]
        return json.loads(subprocess.check_output(command, timeout=60))

    return run


def test_a_crowd_in_rails_causes_one_load(rails, cache):
    cache.reload(rules=[RULE | COALESCE])
    assert_one_each(rails("crowd", READERS))


def test_no_stale_value_outlives_the_window_in_rails(rails, cache):
    assert rails("stale", 5) == ["old"] * 10
    assert "stale_fill" in cache.findings

    cache.reload(rules=[RULE | {"drop_races": True}])
    cache.advance(3600)
    assert "old" not in rails("stale", 5)


def test_race_condition_ttl_still_works_under_drop_races(rails, cache):
    cache.reload(rules=[RULE | {"drop_races": True}])
    assert rails("expiry", 5) == 2
    assert not any(event.rule or event.findings for event in cache.events)
