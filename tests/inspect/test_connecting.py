"""How the commands reach a server, log in, use TLS, and fail."""

import codecs
import socket
import threading

import pytest
import trustme

from memglass.client import Endpoint
from serve.helpers import run

EVERY_COMMAND = [["explain", "k"], ["tail"], ["doctor"], ["top"], ["stats"], ["ping"]]


@pytest.mark.parametrize(
    ("text", "location", "port"),
    [
        ("cache.example:11212", "cache.example", 11212),
        ("localhost", "localhost", 11211),
        ("[::1]:11212", "::1", 11212),
        ("./memglass.sock", "./memglass.sock", None),
    ],
)
def test_addresses(text, location, port):
    assert Endpoint.parse(text) == Endpoint(location, port)


@pytest.mark.parametrize("text", ["11211", ":11211", "host:port", "host:70000", "host:0", "::1"])
def test_what_is_not_an_address(text):
    with pytest.raises(ValueError, match=r"."):
        Endpoint.parse(text)


def test_a_bad_address_is_named(run_at):
    assert "not '127.0.0.1:http'" in run_at("127.0.0.1:http", "ping", status=2)


@pytest.mark.parametrize(("args", "status"), [([], 1), (["--timeout", "0"], 2)])
def test_a_failure_reads_like_the_servers_own(tmp_path, args, status):
    result = run("ping", "--server", tmp_path / "absent", *args)
    [line] = result.stderr.splitlines()
    assert (line.startswith("memglass: error: "), result.returncode) == (True, status)


def test_unix_socket(make_server, run_at, tmp_path):
    path = tmp_path / "memglass.sock"
    assert run_at(path, "ping", status=1) == f"Error: {path}: No such file or directory\n"
    make_server(socket=str(path))
    assert run_at(path, "ping").startswith(f"{path} answered")


@pytest.mark.parametrize("command", EVERY_COMMAND, ids=lambda command: command[0])
def test_nothing_is_listening(run_at, command):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        host, port = reserved.getsockname()
        message = run_at((host, port), *command, status=1)
    assert message == f"Error: {host}:{port}: Connection refused\n"


def test_a_server_that_never_answers(run_at):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        message = run_at(silent.getsockname(), "ping", "--timeout", 0.1, status=1)
    assert "no answer within 0.1 s" in message


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([b"HTTP/1.1 400 \x1b[2J\r\n"], "the server answered: HTTP/1.1 400 %1B[2J"),
        ([b"ERROR Too many open connections\r\n"], "Too many open connections"),
        ([b"VERSION 1.6.18\r\n", b"ERROR\r\n"], "has no doctor command; is it memglass?"),
        ([b"VERSION 1.6.45\r\n", b"FINDING {\r\n"], "truncated"),
        ([b"VERSION 1.6.45\r\n", b"FINDING {}\r\nEND\r\n"], "another release of memglass?"),
        ([b"VERSION 1.6.45\r\n", b"FINDING {"], "the server closed the connection"),
    ],
)
def test_something_else_answers(run_at, replies, cause):
    def answer():
        with listener.accept()[0] as connection:
            for reply in replies:
                connection.recv(1024)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        message = run_at(listener.getsockname(), "doctor", status=1)
    assert cause in message
    assert message.count("\n") == 1


@pytest.mark.memglass(protocol="binary")
def test_a_server_without_the_text_protocol(run):
    assert "-B binary" in run("ping", status=1)


def test_capital_x_turns_off_explain_doctor_and_top(launch, make_wire, run_at):
    server = launch("-X")
    for command in (["explain", "k"], ["doctor"], ["top"]):
        message = run_at(server.address, *command, status=1)
        assert f"{command[0]} is turned off on this server (by -X)" in message
    assert "Memory" in run_at(server.address, "stats")
    assert make_wire(server).ask("tail") == "OK"


def test_capital_w_turns_off_tail(launch, run_at):
    server = launch("-W")
    assert "tail is turned off on this server (by -W)" in run_at(server.address, "tail", status=1)
    assert "k is unknown" in run_at(server.address, "explain", "k")


class TestLogin:
    PASSWORD = "correct hörse:battery"

    @pytest.fixture
    def address(self, make_server, tmp_path):
        users = tmp_path / "users"
        users.write_text(f"ops:{self.PASSWORD}\n")
        return make_server(auth_file=str(users)).address

    @pytest.mark.parametrize("command", EVERY_COMMAND, ids=lambda command: command[0])
    def test_is_needed(self, address, run_at, command):
        assert "needs a login; give --user" in run_at(address, *command, status=1)

    @pytest.mark.parametrize("line", ["explain k", "tail *.*", "doctor ", "top    "])
    def test_is_needed_on_the_wire(self, address, make_wire, line):
        assert make_wire(address).ask(line) == "CLIENT_ERROR unauthenticated"

    def test_from_the_environment(self, address, run_at):
        env = {"MEMGLASS_USERNAME": "ops", "MEMGLASS_PASSWORD": self.PASSWORD}
        assert run_at(address, "doctor", env=env) == "No mistakes seen.\n"

    @pytest.mark.parametrize(("start", "end"), [(b"", b""), (codecs.BOM_UTF8, b"\r\n")])
    def test_from_a_file(self, address, run_at, tmp_path, start, end):
        file = tmp_path / "password"
        file.write_bytes(start + self.PASSWORD.encode() + end)
        assert "answered" in run_at(address, "ping", "--user", "ops", "--password-file", file)

    def test_from_a_file_that_is_not_utf_8(self, address, run_at, tmp_path):
        file = tmp_path / "password"
        file.write_text(self.PASSWORD, "utf-16")
        message = run_at(address, "ping", "--user", "ops", "--password-file", file, status=1)
        assert "not UTF-8" in message

    def test_with_a_wrong_password(self, address, run_at):
        env = {"MEMGLASS_PASSWORD": "guess"}
        message = run_at(address, "ping", "--user", "ops", env=env, status=1)
        assert message.endswith("wrong user or password for ops\n")

    def test_with_no_password(self, address, run_at):
        assert "set MEMGLASS_PASSWORD" in run_at(address, "ping", "--user", "ops", status=1)

    def test_is_never_sent_to_a_server_that_would_cache_it(self, cache, run):
        run("ping", "--user", "ops", env={"MEMGLASS_PASSWORD": self.PASSWORD})
        assert cache.events == []


class TestTls:
    @pytest.fixture
    def serve(self, make_server, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        authority = trustme.CA()
        authority.cert_pem.write_to_path("ca.pem")
        server, client = (
            authority.issue_cert("127.0.0.1", "cache.test"),
            authority.issue_cert("ops"),
        )
        server.private_key_and_cert_chain_pem.write_to_path("server.pem")
        client.cert_chain_pems[0].write_to_path("client.pem")
        client.private_key_pem.write_to_path("client.key")
        files = {"enabled": True, "chain_cert": "server.pem", "key": "server.pem"}
        return lambda **tls: make_server(tls=files | tls).address

    def test_with_the_servers_authority(self, serve, run_at):
        address = serve()
        assert "k is unknown" in run_at(address, "explain", "k", "--tls-ca", "ca.pem")
        assert "answered" in run_at(address, "ping", "--tls-ca=ca.pem", "--tls-name=cache.test")

    def test_the_certificate_and_its_name_are_checked(self, serve, run_at):
        address = serve()
        assert run_at(address, "ping", "--tls", status=1).endswith("; see --tls-ca\n")
        wrong_name = ["--tls-ca=ca.pem", "--tls-name=other.test"]
        assert "'other.test'); see --tls-name" in run_at(address, "ping", *wrong_name, status=1)

    def test_with_a_client_certificate(self, serve, run_at):
        address = serve(ca_cert="ca.pem", verify_mode=2)
        identity = ["--tls-cert=client.pem", "--tls-key=client.key"]
        assert "answered" in run_at(address, "ping", "--tls-ca=ca.pem", *identity)
        assert "--tls-cert" in run_at(address, "ping", "--tls-ca=ca.pem", status=1)

    def test_left_out(self, serve, run_at):
        assert "does it need --tls" in run_at(serve(), "ping", status=1)

    def test_against_a_port_in_clear(self, server, run_at):
        assert "does not speak TLS" in run_at(server.address, "ping", "--tls", status=1)

    def test_a_file_that_is_no_certificate(self, serve, run_at):
        message = run_at(serve(), "ping", "--tls-ca=client.key", status=1)
        assert "cannot use client.key for TLS" in message
