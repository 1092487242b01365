"""Three nodes behind client-side hashing and behind twemproxy, as docs/scaling.md sets them up."""

import contextlib
import signal

import pytest

from support.process import Process, free_port, program, wait_until

KEYS = [f"product:{n}" for n in range(300)]
RETRY_SECONDS = 0.5

NUTCRACKER_POOL = """\
cache:
  listen: 127.0.0.1:{port}
  hash: fnv1a_64
  distribution: ketama
  timeout: 5000
  auto_eject_hosts: true
  server_failure_limit: 1
  server_retry_timeout: {retry_ms}
  servers:
"""


@pytest.fixture
def nodes(launch):
    return [launch("-t", "1", "-p", free_port()) for _ in range(3)]


@pytest.fixture
def hash_client(package, nodes):
    return package("pymemcache").HashClient(
        [node.address for node in nodes],
        default_noreply=False,
        ignore_exc=True,
        retry_attempts=0,
        dead_timeout=RETRY_SECONDS,
        timeout=20,
    )


@pytest.fixture
def nutcracker(package, nodes, cleanup, tmp_path):
    port, config = free_port(), tmp_path / "nutcracker.yml"
    config.write_text(
        NUTCRACKER_POOL.format(port=port, retry_ms=int(RETRY_SECONDS * 1000))
        + "".join(f"    - 127.0.0.1:{node.address[1]}:1 node{n}\n" for n, node in enumerate(nodes))
    )
    files = ["-c", config, "-o", tmp_path / "log", "-p", tmp_path / "pid"]
    stats = ["-a", "127.0.0.1", "-s", free_port()]
    proxy = cleanup.enter_context(Process([program("nutcracker"), *files, *stats]))
    proxy.wait_for_listener(("127.0.0.1", port))
    return package("pymemcache").Client(proxy.address, default_noreply=False, timeout=20)


@pytest.fixture(params=["hash_client", "nutcracker"])
def cluster(request):
    with contextlib.closing(request.getfixturevalue(request.param)) as client:
        yield client


@pytest.fixture
def attempt(package):
    """A request to a node that has just died may fail. It then counts as a miss."""

    def run(command, *args):
        with contextlib.suppress(package("pymemcache").MemcacheError):
            return command(*args)

    return run


@pytest.fixture
def keys_on(make_wire):
    def look(node):
        with make_wire(node) as wire:
            wire.send(f"get {' '.join(KEYS)}\r\n")
            return set(wire.items())

    return look


def test_keys_spread_over_the_nodes_and_keep_their_semantics(cluster, nodes, keys_on):
    assert not any(cluster.replace(key, "a") for key in KEYS)
    assert all(cluster.add(key, "a") for key in KEYS)
    assert all(cluster.replace(key, key) for key in KEYS)
    assert cluster.get_many(KEYS) == {key: key.encode() for key in KEYS}
    _, token = cluster.gets(KEYS[0])
    assert [cluster.cas(KEYS[0], "b", token) for _ in range(2)] == [True, False]

    shares = [keys_on(node) for node in nodes]
    assert sorted(key for share in shares for key in share) == sorted(KEYS)
    assert min(map(len, shares)) > len(KEYS) / 10


def test_a_node_dies_and_comes_back(cluster, nodes, launch, keys_on, attempt):
    assert all(cluster.set(key, "first") for key in KEYS)
    lost = keys_on(nodes[0])

    nodes[0].stop(signal.SIGKILL)
    assert {key for key in KEYS if attempt(cluster.get, key)} == set(KEYS) - lost
    for key in lost:
        wait_until(lambda key=key: attempt(cluster.set, key, "second"))
    assert keys_on(nodes[1]) | keys_on(nodes[2]) == set(KEYS)

    returned = launch("-t", "1", "-p", nodes[0].address[1])
    wait_until(lambda: all(cluster.set(key, "third") for key in lost) and keys_on(returned) == lost)
    assert cluster.get_many(KEYS) == {key: b"third" if key in lost else b"first" for key in KEYS}
