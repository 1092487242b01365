"""Real frameworks, used soundly by several processes on two hosts, yield no finding."""

import importlib.util
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.process import program, unavailable

HOSTS = ["web1", "web2", "web1", "web2"]


@pytest.fixture(autouse=True)
def stays_quiet(cache, ask):
    yield
    assert [event for event in cache.events if event.findings] == []
    assert ask("doctor") == []


@pytest.fixture
def location(cache):
    return lambda host: "{}:{}".format(*cache.door(host))


@pytest.fixture
def serve_rounds(cache, cleanup):
    """Run a process for each command. All serve each round together, with 25 seconds between."""

    def serve(commands, first_line, rounds):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        workers = [cleanup.enter_context(subprocess.Popen(words, **pipes)) for words in commands]
        for line, reply in [(first_line, "ready"), *[("go", "served")] * rounds]:
            for worker in workers:
                print(line, file=worker.stdin)
            assert [worker.stdout.readline().strip() for worker in workers] == [reply] * len(HOSTS)
            cache.advance(25)

    return serve


def need(package):
    if not importlib.util.find_spec(package):
        unavailable(f"{package} is not installed")


def stores(cache, part):
    events = (event for event in cache.events if event.outcome == "stored" and part in event.key)
    return Counter(event.key for event in events)


@pytest.mark.parametrize(
    ("backend", "library"), [("PyMemcacheCache", "pymemcache"), ("PyLibMCCache", "pylibmc")]
)
def test_django(cache, location, serve_rounds, tmp_path, backend, library):
    need("django")
    need(library)
    script = Path(__file__).with_name("django_shop.py")
    first, *workers = [
        [sys.executable, script, backend, location(host), tmp_path / "shop.db", str(number)]
        for number, host in enumerate(["admin", *HOSTS])
    ]
    cookie = subprocess.check_output(first, text=True).strip()

    serve_rounds(workers, cookie, rounds=14)

    assert max(stores(cache, "sessions.cached_db").values()) >= 14 * len(HOSTS)
    assert stores(cache, "cache_header").total() > 14
    assert stores(cache, "template.cache.sidebar").total() > 5
    assert stores(cache, "rl:search").total() == 14 * len(HOSTS)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"distributed_lock": True}, {"serializer": "pickle"}],
    ids=["unlocked", "locked", "serializer"],
)
def test_dogpile_refreshes_a_value(cache, location, cleanup, arguments):
    need("dogpile")
    import pickle

    from dogpile.cache import make_region

    serializers = {"serializer": pickle.dumps, "deserializer": pickle.loads}
    options = serializers if "serializer" in arguments else {}
    together = threading.Barrier(len(HOSTS), timeout=60)

    def load():
        time.sleep(0.02)
        return f"loaded at {time.monotonic()} by {threading.get_ident()}"

    def serve(host):
        # A region of its own has a mutex of its own, as in another process.
        region = make_region(**options).configure(
            "dogpile.cache.pymemcache",
            expiration_time=0.05,
            arguments={"url": location(host), "memcached_expire_time": 60} | arguments,
        )
        cleanup.callback(region.backend.client.close)
        for _ in range(6):
            together.wait()
            assert region.get_or_create("ranking", load)
            time.sleep(0.06)

    with ThreadPoolExecutor(len(HOSTS)) as pool:
        list(pool.map(serve, HOSTS))

    assert stores(cache, "ranking")["ranking"] >= 6


PHP_SITE = """
[, $host, $port, $binary, $lazy] = $argv;
ini_set('session.save_handler', 'memcached');
ini_set('session.save_path', "$host:$port");
ini_set('session.use_cookies', 0);
ini_set('session.cache_limiter', '');
ini_set('session.gc_maxlifetime', 60);
ini_set('session.lazy_write', $lazy);
ini_set('memcached.sess_binary_protocol', $binary);
ini_set('memcached.sess_lock_wait_min', 2);
ini_set('memcached.sess_lock_retries', 100);
$cache = new Memcached();
$cache->setOption(Memcached::OPT_BINARY_PROTOCOL, (bool) $binary);
$cache->addServer($host, (int) $port);

$login = trim(fgets(STDIN));
fwrite(STDOUT, "ready\\n");
while (fgets(STDIN)) {
    session_id($login);
    session_start() or exit(1);
    $_SESSION['user'] = 1001;
    session_write_close();
    if ($cache->get('menu') === false) {
        usleep(20000);
        $cache->set('menu', ['built by' => getmypid()], 60);
    }
    $cache->add('visits', 0, 60);
    $cache->increment('visits');
    fwrite(STDOUT, "served\\n");
}
"""


@pytest.mark.parametrize(("binary", "lazy"), ["00", "11"], ids=["text-rewrites", "binary-touches"])
def test_php(cache, serve_rounds, binary, lazy):
    php = program("php")
    if "memcached" not in subprocess.check_output([php, "-m"], text=True).split():
        unavailable("PHP's memcached extension is not installed")
    doors = [map(str, cache.door(host)) for host in HOSTS]

    serve_rounds([[php, "-r", PHP_SITE, "--", *door, binary, lazy] for door in doors], "abc123", 12)

    assert len(cache.events_of("memc.sess.key.abc123")) >= 12 * len(HOSTS)
    assert stores(cache, "menu").total() > 4
