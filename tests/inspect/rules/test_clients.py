"""Real clients under rules: they carry on after a refusal, and end up with no stale value."""

import json
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from support.process import program, unavailable

BACKENDS = {"PyMemcacheCache": "pymemcache", "PyLibMCCache": "pylibmc"}


@pytest.fixture
def guarded(cache, wire_of):
    """Keys that only admin may change, with and without Django's prefix."""
    cache.reload(rules=[{"name": "shop", "keys": ["*p:*"], "writers": ["admin"]}])
    for key in ("p:1", ":1:p:1"):
        wire_of("admin").set(key, "5")


@pytest.fixture(params=BACKENDS)
def django_cache(request, cache, cleanup):
    """`django_cache()` makes a connection of its own, as each of Django's threads has."""
    try:
        __import__(BACKENDS[request.param])
        from django.core.cache.backends import memcached
    except ModuleNotFoundError as error:
        unavailable(f"{error.name} is not installed")

    def connect():
        backend = getattr(memcached, request.param)("{}:{}".format(*cache.door("web1")), {})
        cleanup.callback(backend.close)
        return backend

    return connect


def carries_on(client, cache):
    """A client that had marked the node dead would miss, or fail."""
    for attempt in range(8):
        for change in (
            lambda: client.set("p:1", "new"),
            lambda: client.delete("p:1"),
            lambda: client.incr("p:1", 1),
            lambda: client.touch("p:1", 9),
        ):
            with suppress(Exception):
                change()
            client.set("own", str(attempt))
            assert client.get("own") in (str(attempt), str(attempt).encode())
    assert client.get("p:1") in ("5", b"5")
    assert Counter(event.outcome for event in cache.events)["refused"] >= 32


def test_python_clients_carry_on(guarded, client_of, cache):
    carries_on(client_of("web1"), cache)


def test_django_carries_on(guarded, django_cache, cache):
    carries_on(django_cache(), cache)


PHP = """
[, $host, $port, $binary] = $argv;
$cache = new Memcached();
$cache->setOption(Memcached::OPT_BINARY_PROTOCOL, (bool) $binary);
$cache->addServer($host, (int) $port);
$seen = [];
for ($n = 0; $n < 8; $n++) {
    $changed = [$cache->set("p:1", "x"), $cache->delete("p:1"), $cache->increment("p:1"),
        $cache->touch("p:1", 9)];
    $cache->set("own", $n);
    $seen[] = [array_filter($changed), $cache->get("own"), $cache->get("p:1")];
}
echo json_encode($seen);
"""

DALLI = """
require "dalli"
require "json"
Dalli.logger.level = Logger::ERROR
cache = Dalli::Client.new(ARGV[0])
changes = [[:set, "x"], [:delete], [:incr], [:gat, 9]]
seen = (0...8).map do |n|
  changed = changes.map { |name, *rest| cache.send(name, "p:1", *rest) rescue nil }
  cache.touch("p:1", 9) rescue nil
  cache.set("own", n)
  [changed.select { |it| it }, cache.get("own"), cache.get("p:1")]
end
puts JSON.generate(seen)
"""

UNCHANGED = [[[], attempt, "5"] for attempt in range(8)]


@pytest.mark.parametrize("binary", ["", "1"], ids=["text", "binary"])
def test_php_carries_on(guarded, cache, binary):
    php = program("php")
    if "memcached" not in subprocess.check_output([php, "-m"], text=True).split():
        unavailable("PHP's memcached extension is not installed")
    words = [php, "-r", PHP, "--", *map(str, cache.door("web1")), binary]
    assert json.loads(subprocess.check_output(words, timeout=60)) == UNCHANGED


def test_dalli_carries_on(guarded, cache):
    ruby = program("ruby")
    if subprocess.run([ruby, "-rdalli", "-e", ""], check=False).returncode:
        unavailable("Dalli is not installed")
    words = [ruby, "-e", DALLI, "{}:{}".format(*cache.door("web1"))]
    assert json.loads(subprocess.check_output(words, timeout=60)) == UNCHANGED


@pytest.mark.parametrize(("mode", "cached"), [("report", "old"), ("enforce", None)])
def test_a_slow_fill_through_django(rule, django_cache, mode, cached):
    rule(keys=[":1:p:*"], drop_races=True, mode=mode)
    view, signal = django_cache(), django_cache()
    assert view.get("p:1") is None
    signal.delete("p:1")
    view.set("p:1", "old")
    assert signal.get("p:1") == cached


def test_a_busy_key_fills_and_is_never_stale_through_django(rule, django_cache):
    """Each NOT_STORED makes Django delete the key, which must not keep it empty for ever."""
    rule(keys=[":1:p:*"], drop_races=True)
    row = Counter()

    def serve(cache, chance):
        """Returns at the first hit after the last update."""
        for _ in range(2000):
            settled = row["settled"]
            if (value := cache.get("p:1")) is None:
                value = row["version"]
                time.sleep(chance.uniform(0.005, 0.03))
                cache.set("p:1", value)
            else:
                assert value >= settled
                if settled == 10:
                    return True
                time.sleep(0.002)
        return False

    with ThreadPoolExecutor(8) as threads:
        views = [threads.submit(serve, django_cache(), random.Random(seed)) for seed in range(8)]
        admin = django_cache()
        for version in range(1, 11):
            time.sleep(0.04)
            row["version"] = version
            admin.delete("p:1")
            row["settled"] = version
        assert all(view.result() for view in views)
