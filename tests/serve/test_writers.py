"""`[writers]` names clients by address or uid, on the port that they already use."""

import json
import os
import signal
import socket
from contextlib import closing

import pytest

from memglass import ConfigError, Server
from support.process import wait_until

UID = f"uid:{os.getuid()}"
OTHER_UID = f"uid:{os.getuid() + 1}"


def last_writer(wire, key="key"):
    wire.send(f"explain {key}\r\n")
    events = [line.removeprefix("EVENT ") for line in wire.lines() if line.startswith("EVENT ")]
    return json.loads(events[-1])["writer"] if events else None


def name_of(wire):
    wire.set("key", "value")
    return last_writer(wire)


def test_the_smallest_range_names_a_client(make_server, make_wire):
    writers = {"web": ["127.0.3.0/24", "::/0"], "cron": ["127.0.3.8/30"], "admin": "127.0.3.9"}
    server = make_server(writers=writers | {"mapped": ["::ffff:127.0.5.0/120"]})
    wire = make_wire(server)
    expected = {"3.1": "web", "3.11": "cron", "3.9": "admin", "4.1": "127.0.4.1", "5.1": "mapped"}
    for host, name in expected.items():
        with socket.create_connection(server.address, 20, (f"127.0.{host}", 0)) as client:
            client.sendall(b"ms key 1\r\nx\r\n")
            assert client.recv(4) == b"HD\r\n"
        assert last_writer(wire) == name


@pytest.mark.parametrize("listener", ["127.0.0.1:0", "[::1]:0", None])
def test_a_uid_names_a_local_client_before_its_address(make_server, make_wire, tmp_path, listener):
    where = {"listen": [listener]} if listener else {"socket": tmp_path / "socket"}
    writers = {"web": ["127.0.0.1", "::1"], "cron": [UID], "other": [OTHER_UID]}
    try:
        server = make_server(writers=writers, **where)
    except OSError:
        pytest.skip("this machine has no IPv6")
    assert name_of(make_wire(server)) == "cron"


def test_the_uid_is_the_clients_and_not_the_servers(launch, make_wire, tmp_path):
    if os.getuid() != 0:
        pytest.skip("only root can connect as another user")
    (tmp_path / "memglass.toml").write_text('[writers]\nroot = ["uid:0"]\ncron = ["uid:1001"]')
    server = launch("--config", tmp_path / "memglass.toml")

    def connect_as_cron():
        os.seteuid(1001)
        try:
            return make_wire(server)
        finally:
            os.seteuid(0)

    wire = connect_as_cron()
    assert name_of(wire) == "cron"

    # The kernel reports a socket that has been closed as root's.
    server.popen.send_signal(signal.SIGSTOP)
    os.waitpid(server.pid, os.WUNTRACED)
    with closing(connect_as_cron()) as gone:
        gone.send("set late 0 0 1 noreply\r\nx\r\n")
    server.popen.send_signal(signal.SIGCONT)
    assert wait_until(lambda: last_writer(wire, "late")) in ("cron", "127.0.0.1")


def test_a_login_and_a_tag_rank_first(make_server, make_wire, tmp_path):
    writers = {"cron": [UID]}
    tagged = make_server(writers=writers, listen=["tag[admin]:127.0.0.1:0"])
    assert name_of(make_wire(tagged)) == "admin"

    (tmp_path / "users").write_text("shop:secret")
    guarded = make_server(writers=writers, auth_file=tmp_path / "users")
    wire = make_wire(guarded)
    wire.set("login", "shop secret")
    guarded.reload(writers={"web": [UID]})
    assert name_of(wire) == "shop"


def test_reload_renames_open_connections_too(make_server, make_wire):
    server = make_server()
    pooled = make_wire(server)
    assert name_of(pooled) == "127.0.0.1"
    server.reload(writers={"cron": [UID]})
    assert (name_of(pooled), name_of(make_wire(server))) == ("cron", "cron")
    server.reload(writers={})
    assert name_of(pooled) == "127.0.0.1"


def test_sighup_reads_the_table_again_and_keeps_it_after_an_error(launch, make_wire, tmp_path):
    file = tmp_path / "memglass.toml"
    file.write_text('[writers]\nweb = ["127.0.0.0/8"]')
    server = launch("--config", file)
    wire = make_wire(server)
    assert name_of(wire) == "web"

    for entry, logged in [("127.0.0.1", "read again"), ("127.0.0.1/33", "changed nothing")]:
        file.write_text(f'[writers]\ncron = ["{entry}"]')
        server.popen.send_signal(signal.SIGHUP)
        server.wait_for_log(logged)
        assert name_of(wire) == "cron"


@pytest.mark.parametrize(
    ("writers", "message"),
    [
        (["10.0.0.1"], "writers is a table"),
        ({"cron": ["db.example"]}, "writers.cron: expected an address.*'db.example'"),
        ({"cron": ["uid:www-data"]}, "a uid such as"),
        ({"cron": ["uid:4294967296"]}, "a uid such as"),
        ({"cron": [1001]}, "not 1001"),
        ({"cron": ["fe80::1%eth0"]}, "cannot name an interface"),
        ({"night job": ["10.0.0.1"]}, "no space"),
        ({"a": ["10.0.0.1"], "b": ["10.0.0.1/32"]}, "10.0.0.1/32 is under both a and b"),
    ],
)
def test_a_bad_table_is_refused(writers, message):
    with pytest.raises(ConfigError, match=message):
        Server(port=0, writers=writers)
