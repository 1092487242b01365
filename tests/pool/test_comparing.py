"""`doctor` compares the nodes: after a failover, between two libraries, and among replicas."""

import re
import shlex
import subprocess
from base64 import b64encode
from contextlib import closing

import pytest
from pymemcache import HashClient

from dashboard.page import Page
from memglass.client import Endpoint, Target
from memglass.pool import Pool
from memglass.reports import comparing, peeks
from support.frameworks import require_php

KEYS = [f"product:{number}" for number in range(60)]
PHP = """
$cache = new Memcached();
foreach (array_slice($argv, 2) as $port) $cache->addServer('127.0.0.1', $port);
for ($number = 0; $number < 60; $number++) {
    if ($cache->get("product:$number") === false && $argv[1] === 'fill') {
        $cache->set("product:$number", 'v1');
    }
}
"""


@pytest.fixture(autouse=True)
def between_looks(monkeypatch):
    """What happens in place of the pause before a suspect key is looked up again."""
    deeds = []
    monkeypatch.setattr(comparing, "sleep", lambda _: [deed() for deed in deeds])
    return deeds


@pytest.fixture
def client_of(cleanup):
    def make(nodes):
        addresses = [node.server.address for node in nodes]
        return cleanup.enter_context(closing(HashClient(addresses, default_noreply=False)))

    return make


def later(nodes):
    for node in nodes:
        node.server.advance(10)


def found(groups):
    return {(group["finding"], group["pattern"]): group for group in groups if group["pool"]}


def rewrite(cache, key):
    cache.set(key, "new")


@pytest.fixture
def after_failover(nodes, client_of):
    """The first node is out of reach while every key changes. Gives the whole pool's client."""

    def play(change=rewrite, keys=KEYS):
        everyone, others = client_of(nodes), client_of(nodes[1:])
        everyone.set_many(dict.fromkeys(keys, "old"))
        later(nodes)
        for key in keys:
            change(others, key)
        later(nodes)
        return everyone

    return play


@pytest.mark.parametrize("change", [rewrite, HashClient.delete], ids=["set", "delete"])
def test_a_node_returns_after_a_failover(nodes, after_failover, run, ask, change):
    cache = after_failover(change)
    stale = [key for key in KEYS if cache.get(key) == b"old"]

    (group,) = ask(nodes, "doctor")
    assert (group["finding"], group["pattern"]) == ("stale_copy", "product:*")
    assert group["pool"]["nodes"] == {str(nodes[0]): group["count"]}
    assert len(stale) / 2 <= group["count"] <= len(stale)
    assert group["pool"]["key"] in stale

    told = run(nodes, "doctor", "--fail", status=1).stdout
    assert f"Fix: Flush {nodes[0]}, which" in told
    run([], *shlex.split(re.search(r"memglass (delete .*)", told)[1]), "--yes")
    assert b"old" not in cache.get_many(KEYS).values()
    assert found(ask(nodes, "doctor")) == {}


def test_a_node_returns_from_its_snapshot(make_node, ask, tmp_path):
    away, other = make_node(snapshot=tmp_path / "snapshot"), make_node()
    for key in KEYS:
        away.wire.set(key, "old")
    away.server.stop()
    for key in KEYS:
        other.wire.set(key, "new")
    back = make_node(snapshot=tmp_path / "snapshot")
    later([back])  # For the time that it was down.
    later([back, other])
    assert {back.wire.get(key) for key in KEYS} == {b"old"}
    assert list(ask([other, back], "doctor")[0]["pool"]["nodes"]) == [str(back)]


def test_old_values_that_nobody_reads_and_their_removal(nodes, after_failover, run, ask):
    after_failover()
    (group,) = ask(nodes, "doctor")
    assert (group["finding"], group["severity"]) == ("leftover_copy", "low")

    command = re.search(r"memglass (delete .*)", run(nodes, "doctor").stdout)[1]
    run([], *shlex.split(command), "--yes")
    later(nodes)
    assert any(node.wire.get(key) == b"new" for key in KEYS for node in nodes[1:])
    assert found(ask(nodes, "doctor")) == {}


@pytest.mark.parametrize("php_does", ["read", "fill"])
def test_pymemcache_writes_and_php_reads(make_node, client_of, run, ask, php_does):
    require_php("memcached")
    nodes = [make_node(listen=["tag[py]:127.0.0.1:0", "tag[php]:127.0.0.1:0"]) for _ in range(3)]
    later(nodes)
    client_of(nodes).set_many(dict.fromkeys(KEYS, "v1"))
    later(nodes)
    ports = [str(node.server.addresses[1][1]) for node in nodes]
    subprocess.run(["php", "-r", PHP, php_does, *ports], check=True)

    (group,) = ask(nodes, "doctor")
    assert (group["finding"], group["pattern"]) == ("wrong_node", "product:*")
    told = " ".join(run(nodes, "doctor").stdout.split())
    assert re.search(r"php missed it on \S+ at \S+, but py stored it on", told)
    assert "same hashing" in told
    assert "memglass delete" not in told


@pytest.mark.parametrize(("one_in", "advice"), [(2, "Only then flush"), (15, "Fix: Flush")])
def test_clients_that_disagree_must_agree_before_a_flush(nodes, run, one_in, advice):
    places = {key: nodes[:2] if n % one_in else nodes[1::-1] for n, key in enumerate(KEYS)}
    for key, (readers, _) in places.items():
        readers.wire.set(key, "old")
    later(nodes)
    for key, (_, writers) in places.items():
        writers.wire.set(key, "new")
    later(nodes)
    for key, (readers, _) in places.items():
        readers.wire.get(key)
    assert advice in " ".join(run(nodes, "doctor").stdout.split())


def test_a_healthy_pool_and_one_that_has_grown(nodes, client_of, run):
    client_of(nodes[:2]).set_many(dict.fromkeys(KEYS, "v"))
    assert run(nodes, "doctor").stdout == "No mistakes seen.\n"
    later(nodes)
    grown = client_of(nodes)
    for key in KEYS:
        if grown.get(key) is None:
            grown.set(key, "v")
    assert run(nodes, "doctor").stdout == "No mistakes seen.\n"


def test_replicas_are_quiet_until_one_misses_a_write(nodes, ask):
    for key in KEYS:
        for node in nodes:
            node.wire.set(key, "1")
    later(nodes)
    for key in KEYS[:10]:  # One replica loses some, and only one counts.
        nodes[0].wire.ask(f"touch {key} -1")
        assert nodes[0].wire.get(key) is None
    for key in KEYS[10:20]:
        nodes[1].wire.ask(f"incr {key} 1")
    assert ask(nodes, "doctor") == []

    for key in KEYS[20:30]:
        nodes[1].wire.set(key, "2")
        nodes[2].wire.set(key, "2")
    later(nodes)
    assert {nodes[0].wire.get(key) for key in KEYS[20:30]} == {b"1"}
    (group,) = ask(nodes, "doctor")
    assert (group["finding"], list(group["pool"]["nodes"])) == ("stale_copy", [str(nodes[0])])


def test_replicas_that_fill_alone_and_share_their_deletes(nodes, ask):
    for number, node in enumerate(nodes):
        for key in KEYS:
            assert node.wire.get(key) is None
            node.wire.set(key, f"rendered by host {number}")
        later(nodes)
    for key in KEYS[:20]:
        for node in nodes:
            node.wire.ask(f"delete {key}")
    assert all(node.wire.get(key) for node in nodes for key in KEYS[20:])
    assert ask(nodes, "doctor") == []


def test_a_monitors_key_on_every_node(nodes, ask):
    for number, node in enumerate(nodes):
        node.wire.set("healthcheck", str(number))
        node.wire.get("healthcheck")
        later(nodes)
    assert ask(nodes, "doctor") == []


def test_a_change_that_was_on_its_way(nodes, after_failover, between_looks, ask):
    cache = after_failover()
    cache.get_many(KEYS)
    between_looks.append(lambda: cache.set_many(dict.fromkeys(KEYS, "new")))
    assert ask(nodes, "doctor") == []


def test_since_and_expected(nodes, after_failover, ask):
    after_failover().get_many(KEYS)
    later(nodes)
    assert ask(nodes, "doctor", "--since", "5s") == []
    assert ask(nodes, "doctor", "--since", "15s") != []
    for node in nodes:
        node.server.reload(doctor={"expected": ["stale_copy:product:*"]})
    assert ask(nodes, "doctor") == []


def test_comparing_is_no_read(nodes, after_failover, ask):
    def traces():
        reads = [node.wire.stat("cmd_get") for node in nodes]
        fetched = [re.findall(r"fetch=\w+", nodes[0].wire.ask(f"me {key}")) for key in KEYS]
        return reads, fetched, [it["hits"] for it in ask(nodes, "keys") if it["hits"]]

    after_failover()
    before = traces()
    assert list(found(ask(nodes, "doctor"))) == [("leftover_copy", "product:*")]
    assert traces() == before


def test_the_sample_is_bounded(nodes):
    for node in nodes:
        node.wire.send(b"".join(b"get k%d\r\n" % n for n in range(5000)) + b"mn\r\n")
        node.wire.lines(until="MN")
        node.wire.send("sample\r\n")
        assert 0 < len(node.wire.lines()) <= 4 * 128
    many = [peeks.Request(f"k{n}", "*", "read", None, 0, (), f"node{n % 50}") for n in range(9000)]
    assert len(comparing.recent_keys([many], 300)) == comparing.COMPARED_KEYS


def test_a_value_over_a_mib_goes_by_its_length(make_node):
    wire = make_node(max_item_size="4m").wire
    wire.set("k", b"x" * (2 << 20))
    assert f'"size":{2 << 20},"checksum":0,' in wire.ask("peek k")


def test_keys_with_odd_bytes(nodes, run):
    keys = [b"a b\x1b[2J%%\xff:%d" % number for number in range(5)]
    for node, value in ((nodes[0], "o"), (nodes[1], "n")):
        for key in keys:
            assert node.wire.ask(b"ms %b 1 b" % b64encode(key), value) == "HD"
        later(nodes)
    told = run(nodes, "doctor").stdout
    assert "example: a b%1B[2J%25%FF:" in told
    assert "\x1b" not in told


@pytest.mark.parametrize("command", ["sample", "peek k"])
def test_it_is_turned_off_with_the_other_reports(make_node, command):
    refusal = f"CLIENT_ERROR {command.split()[0]} not allowed"
    assert make_node(allow_dump=False).wire.ask(command) == refusal


def test_the_dashboard_names_the_node_and_hides_logins(nodes, after_failover, cleanup):
    cookies = [f"session:{number:032x}" for number in range(1 << 127, (1 << 127) + 60)]
    after_failover(keys=cookies).get_many(cookies)
    pool = Pool([Target(Endpoint(*node.server.address), 5) for node in nodes])
    page = Page(cleanup.enter_context(pool))
    assert "stale_copy" in page.panel("findings")
    assert f"Flush {nodes[0]}, which" in page.panel("findings")
    assert not any(cookie[8:] in page.source() for cookie in cookies)
