"""`failing_client`, and the closures in `clients`. Those about logins are in `security`."""

import json
import socket
import ssl
import struct

import pytest
from pymemcache.client.base import Client
from pymemcache.exceptions import MemcacheError

from security.certificates import Authority
from support import binary
from support.process import wait_until


def flat(text):
    return " ".join(text.split())


@pytest.fixture
def causes(ask):
    """Each failing client, with the count and the detail of each cause."""
    return lambda: {
        group["pattern"]: {it["cause"]: (it["count"], it["detail"]) for it in group["failures"]}
        for group in ask("doctor")
    }


@pytest.fixture
def closed(ask):
    return lambda writer: next(it["closed"] for it in ask("clients") if it["writer"] == writer)


def test_a_client_for_elasticache_asks_for_the_cluster(cache, cleanup, wire, causes, closed, run):
    client = Client(cache.door("web1"))
    cleanup.callback(client.close)
    for _ in range(6):
        with pytest.raises(MemcacheError):
            client.raw_command("config get cluster")
        cache.advance(60)

    assert causes() == {"web1": {"unknown_command": (6, "config get cluster")}}
    assert 'it sent "config get cluster", which this server does not know' in flat(run("doctor"))
    assert "ElastiCache's auto discovery" in flat(run("doctor"))
    assert wire.stat("findings_failing_client") == 6
    wait_until(lambda: closed("web1") == {"unknown_command": 6})
    assert "web1: 6 after an unknown command" in run("clients")


def test_a_typo_now_and_then_is_no_finding(cache, wire, causes):
    for _ in range(3):
        assert [wire.ask("stat") for _ in range(4)] == ["ERROR"] * 4
        cache.advance(11 * 60)
    assert causes() == {}


def test_a_run_is_remembered_until_a_reset(cache, wire, ask, causes):
    assert [wire.ask("PING") for _ in range(5)] == ["ERROR"] * 5
    cache.advance(3600)
    wire.ask("stat")

    assert causes() == {"admin": {"unknown_command": (5, "PING")}}
    assert ask("doctor", "--since", "10m") == []
    wire.ask("stats reset")
    assert causes() == {}


@pytest.mark.memglass(
    allow_flush=False, rules=[{"name": "prices", "keys": ["price:*"], "writers": ["admin"]}]
)
def test_a_writer_has_one_finding_with_all_its_causes(wire_of, causes, run):
    web = wire_of("web1")
    for _ in range(5):
        web.ask("get " + "k" * 251)
        web.ask("flush_all")
        web.store("set", "price:1", "9")

    assert causes() == {
        "web1": {"malformed": (5, "get"), "turned_off": (5, "flush_all"), "rule": (5, "prices")}
    }
    assert run("doctor").count("Fix:") == 3


def test_what_may_be_a_secret_is_not_kept(wire, causes):
    for _ in range(5):
        wire.ask("token:9f8e7d6c")
    assert causes() == {"admin": {"unknown_command": (5, None)}}


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"GET /health HTTP/1.1\r\n\r\n", ("wrong_protocol", "HTTP")),
        (binary.request(0x30), ("unknown_command", "opcode 0x30")),
        (b"x" * 3000, ("malformed", None)),
    ],
    ids=["http", "opcode", "long line"],
)
def test_a_client_of_something_else(wire_of, causes, sent, expected):
    for _ in range(5):
        client = wire_of("web1")
        client.send(sent)
        client.socket.shutdown(socket.SHUT_WR)
        client.rest()
    assert causes() == {"web1": {expected[0]: (5, expected[1])}}


def test_a_tls_client_of_a_plain_port(cache, make_wire, causes):
    for _ in range(5):
        with pytest.raises(ssl.SSLError):
            make_wire(cache.door("web1"), tls=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    assert causes() == {"web1": {"wrong_protocol": (5, "TLS")}}


@pytest.mark.memglass(protocol="ascii")
def test_a_binary_client_of_a_text_server(wire_of, causes, closed):
    for _ in range(5):
        client = wire_of("web1")
        client.send(binary.request(binary.Op.VERSION))
        assert client.rest() == b""
    assert causes() == {"web1": {"wrong_protocol": (5, "binary")}}
    assert closed("web1") == {"wrong_protocol": 5}


def test_clients_that_lack_tls_or_its_ca(make_server, make_wire, run_at, tmp_path):
    authority = Authority(tmp_path)
    server = make_server(tls={"chain_cert": authority.chain_file, "key": authority.key_file})

    def doctor():
        return flat(run_at(server.address, "doctor", "--tls-ca", authority.ca_file))

    for _ in range(5):
        plain = make_wire(server)
        plain.send("get k\r\n")
        plain.rest()
    assert "TLS failed: it does not speak TLS" in doctor()

    with pytest.raises(ssl.SSLCertVerificationError):
        make_wire(server, tls=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    wait_until(lambda: "TLS failed: it does not accept our certificate" in doctor())


@pytest.mark.memglass(max_connections=1)
def test_clients_that_find_no_room(wire_of, causes, closed):
    assert wire_of("cron").ask("mn") == "MN"
    for _ in range(5):
        assert wire_of("web1").ask("mn") == "ERROR Too many open connections"
    assert causes() == {"web1": {"too_many_connections": (5, None)}}
    assert closed("web1") == {"too_many_connections": 5}


@pytest.mark.memglass(idle_timeout=600, stall_timeout=0.05)
def test_clients_that_the_server_closes(cache, wire_of, causes):
    idle, stalled, probes = ([wire_of(it) for _ in range(5)] for it in ("web1", "web2", "cron"))
    for client in stalled:
        client.send("set k 0 0 100000\r\nonly this")
    assert [client.get("k") for client in idle] == [None] * 5
    assert [client.ask("mn") for client in probes] == ["MN"] * 5
    assert [client.rest() for client in stalled] == [b""] * 5

    cache.advance(601)

    assert [client.rest() for client in idle + probes] == [b""] * 10
    assert causes() == {"web1": {"idle": (5, None)}, "web2": {"stalled_upload": (5, None)}}


@pytest.mark.memglass(stall_timeout=0.05)
def test_a_client_that_does_not_read_its_replies(wire_of, causes):
    assert wire_of("cron").store("set", "k", bytes(4000)) == "STORED"
    for _ in range(5):
        wire_of("web1").send("get" + " k" * 5000 + "\r\n")
    assert wait_until(causes) == {"web1": {"stalled_reader": (5, None)}}


@pytest.mark.memglass(memory="2m", evictions=False)
def test_a_writer_to_a_cache_that_is_full(wire, causes):
    replies = [wire.store("set", f"k{number}", bytes(100_000)) for number in range(30)]
    assert causes() == {"admin": {"no_memory": (30 - replies.count("STORED"), None)}}


@pytest.mark.memglass(doctor={"expected": ["failing_client:cron"]})
def test_an_expected_one_is_left_out(wire_of, causes):
    cron = wire_of("cron")
    assert [cron.ask("PING") for _ in range(5)] == ["ERROR"] * 5
    assert causes() == {}
    assert cron.stat("findings_failing_client") == 0


def test_health_probes_are_neither_failures_nor_churn(cache, causes, closed, run):
    probes = [b"", b"version\r\n", b"stats proxy\r\n", binary.login("a", "b"), b"quit\r\n"]
    for number, probe in enumerate(probes * 25):
        with socket.create_connection(cache.door("cron")) as connection:
            connection.sendall(probe)
            if probe:
                connection.recv(99)
            # HAProxy's checks end with a reset.
            connection.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", number % 2, 0)
            )

    wait_until(lambda: closed("cron") == {"probe": 125})
    assert "cron: 125 after a mere probe" in run("clients")
    assert "churn" not in run("clients")
    assert causes() == {}


def test_a_pool_adds_up_a_clients_failures(make_server, make_wire, run_at):
    nodes = [make_server(), make_server()]
    for client in map(make_wire, nodes):
        assert [client.ask("PING") for _ in range(5)] == ["ERROR"] * 5

    (group,) = json.loads(run_at(",".join(it.location for it in nodes), "doctor", "--json"))

    assert [(it["cause"], it["count"]) for it in group["failures"]] == [("unknown_command", 10)]
