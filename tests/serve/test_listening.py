"""TCP and Unix listeners."""

import errno
import socket
import stat

import pytest

from memglass import ConfigError
from memglass.config.model import Config
from memglass.server import warn_of_exposure
from memglass.sockets import Port
from serve.helpers import refusal
from support.process import free_port


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_the_default_is_loopback_and_says_so(launch, make_wire):
    port = free_port()
    server = launch("-p", port)
    assert server.addresses == [("127.0.0.1", port), *[("::1", port)] * has_ipv6()]
    [line] = server.log.splitlines()
    assert "other hosts and containers need -l" in line
    for address in server.addresses:
        assert make_wire(address).ask("mn") == "MN"


@pytest.mark.skipif(not has_ipv6(), reason="no IPv6 loopback")
def test_ipv6(launch, make_wire):
    server = launch("-l", "::1,[::1]:0")
    assert [host for host, _ in server.addresses] == ["::1", "::1"]
    make_wire(server.addresses[0]).set("key", "value")
    assert make_wire(server.addresses[1]).get("key") == b"value"


def test_lists_and_repeats_add_up_and_tags_name_writers(launch, make_wire):
    server = launch("-l", "tag[web]:127.0.0.1,tag_cron_:127.0.0.1:0", "-l", "127.0.0.1")
    assert "need -l" not in server.log
    for address, writer in zip(server.addresses, ["web", "cron", "127.0.0.1"], strict=True):
        wire = make_wire(address)
        wire.set(writer, "value")
        assert f'"writer":"{writer}"' in wire.ask(f"explain {writer}")


def test_an_address_named_twice_is_bound_once(make_server):
    port = free_port()
    with pytest.raises(ConfigError, match="twice"):
        make_server(port=port, listen="127.0.0.1,tag[a]:127.0.0.1")
    server = make_server(port=port, listen=["127.0.0.1", f"127.0.0.1:{port}"])
    assert server.addresses == [("127.0.0.1", port)]


def test_a_port_in_use(server, make_server):
    _, port = server.address
    assert refusal("-p", port).endswith(f"listen on 127.0.0.1:{port}: Address already in use")
    assert f"metrics on 127.0.0.1:{port}: Address" in refusal("--metrics-port", port)
    with pytest.raises(OSError, match="cannot listen") as caught:
        make_server(port=port)
    assert caught.value.errno == errno.EADDRINUSE


def test_a_port_is_free_again_at_once(make_server, make_wire):
    first = make_server(port=free_port())
    make_wire(first).set("key", "value")
    first.stop()
    assert make_wire(make_server(port=first.address[1])).get("key") is None


@pytest.mark.parametrize(("args", "mode"), [([], 0o700), (["-a", "0766"], 0o766)])
def test_a_unix_socket_replaces_tcp(launch, make_wire, tmp_path, args, mode):
    path = tmp_path / "socket"
    server = launch("-s", path, "-l", "127.0.0.1", *args)
    assert server.addresses == [str(path)]
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert make_wire(server).ask("mn") == "MN"
    assert server.stop() == 0
    assert not path.exists()


def test_only_an_abandoned_socket_is_replaced(make_server, make_wire, tmp_path):
    path = tmp_path / "socket"
    path.write_text("notes")
    assert "not a socket" in refusal("-s", path)
    assert path.read_text() == "notes"

    path.unlink()
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(path))
    server = make_server(socket=path)
    assert "already in use" in refusal("-s", path)
    assert make_wire(server).ask("mn") == "MN"


def test_a_listener_beyond_loopback_without_a_login_is_named(caplog, tmp_path):
    """The addresses are only described, since tests bind nothing but loopback."""
    hosts = ["127.0.0.2", "::1", "0.0.0.0", "2001:db8::1"]
    ports = [Port(None, (host, 11211), "", None, False) for host in hosts]
    warn_of_exposure(ports, Config(auth_file=tmp_path))
    warn_of_exposure(ports[:2], Config())
    assert caplog.messages == []
    warn_of_exposure(ports, Config())
    [message] = caplog.messages
    assert message.startswith("no authentication on 0.0.0.0:11211, [2001:db8::1]:11211:")
