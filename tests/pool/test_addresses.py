"""What `--server` takes, and which nodes that stands for."""

import socket

import pytest
import trustme

from memglass.client import Endpoint, Target
from memglass.pool import Pool
from memglass.reports import ping
from support.process import free_port


def servers(document):
    return [row["server"] for row in document]


@pytest.fixture
def dns(monkeypatch):
    """Names and their addresses, which the test can change."""
    names, real = {}, socket.getaddrinfo

    def resolve(host, *args, **options):
        if str(host).endswith(".test") and host not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [found for it in names.get(host, [host]) for found in real(it, *args, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture
def headless(dns, make_server):
    """Starts three nodes on one port of three addresses, and returns the port."""

    def start(**settings):
        port = free_port()
        for host in ("127.0.0.1", "127.0.0.2", "127.0.0.10"):
            make_server(listen=[f"{host}:{port}"], **settings)
        dns["cache.test"] = ["127.0.0.10", "127.0.0.1", "127.0.0.2"]
        return port

    return start


def test_commas_and_repeats(nodes, ask):
    a, b, c = names = list(map(str, nodes))
    assert servers(ask(nodes, "ping")) == names
    assert servers(ask([], "ping", "-s", a, "-s", b, "--server", c)) == names
    assert servers(ask([], "ping", "-s", f"{a}, {b},", "-s", c)) == names


@pytest.mark.parametrize("separator", [",", ", ", " ", "\n"])
def test_the_variable(nodes, ask, separator):
    env = {"MEMGLASS_SERVER": separator.join(map(str, nodes))}
    assert servers(ask([], "ping", env=env)) == list(map(str, nodes))
    assert ask(nodes[:1], "ping", env=env)["server"] == str(nodes[0])


def test_a_path_may_hold_commas_and_spaces(make_server, ask, tmp_path):
    path = str(tmp_path / "a b,c")
    make_server(socket=path)
    assert ask([path], "ping")["server"] == path
    assert ask([], "ping", env={"MEMGLASS_SERVER": path})["server"] == path


@pytest.mark.parametrize("text", [",", "127.0.0.1:1,11212"])
def test_a_bad_entry_is_named(run, text):
    assert f"not '{text.split(',')[-1]}'" in run([text], "ping", status=2).stderr


def test_a_node_counts_once(nodes, ask, dns):
    dns["alias.test"] = ["127.0.0.1"]
    a, b, _ = nodes
    alias = f"alias.test:{a.server.address[1]}"
    assert servers(ask([a, b, a, alias], "ping")) == [str(a), str(b)]


def test_a_name_stands_for_all_its_addresses(headless, ask):
    port = headless()
    expected = [f"127.0.0.{host}:{port}" for host in (1, 2, 10)]
    assert servers(ask([f"cache.test:{port}"], "ping")) == expected


def test_a_server_with_two_addresses_is_one_node(make_server, make_wire, make_node, ask, dns):
    port = free_port()
    make_wire(make_server(listen=[f"127.0.0.1:{port}", f"127.0.0.2:{port}"])).set("k", "v")
    dns["twice.test"] = ["127.0.0.2", "127.0.0.1"]
    name, other = f"twice.test:{port}", make_node()

    assert ask([name], "stats")["curr_items"] == 1
    assert ask([name], "explain", "k")["state"] == "present"
    assert servers(ask([name, other], "ping")) == [f"127.0.0.1:{port}", str(other)]
    with Pool([Target(Endpoint("twice.test", port), 5)]) as pool:
        for _ in range(2):
            assert list(pool.ask(ping.fetch).results) == [f"127.0.0.1:{port}"]
            pool.resolve()


def test_a_server_that_is_given_by_two_ports_is_one_node(make_server, ask):
    server = make_server(listen=["127.0.0.1:0", "127.0.0.2:0"])
    first, second = ("{}:{}".format(*address) for address in server.addresses)
    assert ask([second, first], "ping")["server"] == second


def test_a_host_with_both_kinds_of_address_is_one_server(server, ask, dns):
    dns["both.test"] = ["::1", "127.0.0.1"]
    name = f"both.test:{server.address[1]}"
    assert ask([name], "ping")["server"] == name


def test_an_unknown_name_is_one_failed_node(nodes, run, dns):
    result = run([*nodes, "typo.test"], "ping", status=1)
    assert result.stderr == "memglass: error: typo.test:11211: Name or service not known\n"
    assert result.stdout.count(" ms\n") >= 3


def test_certificates_are_checked_against_the_name(headless, ask, tmp_path):
    authority, pem = trustme.CA(), str(tmp_path / "server.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("cache.test").private_key_and_cert_chain_pem.write_to_path(pem)
    port = headless(tls={"enabled": True, "chain_cert": pem, "key": pem})
    assert len(ask([f"cache.test:{port}"], "ping", "--tls-ca", tmp_path / "ca.pem")) == 3


def test_one_login_serves_all_nodes(headless, ask, tmp_path):
    (tmp_path / "users").write_text("ops:secret\n")
    port = headless(auth_file=str(tmp_path / "users"))
    env = {"MEMGLASS_USERNAME": "ops", "MEMGLASS_PASSWORD": "secret"}
    assert len(ask([f"cache.test:{port}"], "ping", env=env)) == 3


def test_a_pool_follows_its_name(headless, dns):
    port = headless()
    with Pool([Target(Endpoint("cache.test", port), 5)]) as pool:
        assert len(pool.ask(ping.fetch).results) == 3
        dns["cache.test"].pop()
        pool.resolve()
        assert list(pool.ask(ping.fetch).results) == [f"127.0.0.1:{port}", f"127.0.0.10:{port}"]


def test_a_pool_keeps_its_connections(server):
    with Pool([Target(Endpoint(*server.address), 5)]) as pool:
        pool.ask(ping.fetch)
        opened = server.stats()["total_connections"]
        assert pool.ask(ping.fetch).results
        assert server.stats()["total_connections"] == opened
