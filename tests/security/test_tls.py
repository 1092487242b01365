"""TLS: who is let in, on which listeners, and with which certificate."""

import ssl
from datetime import UTC, datetime

import bmemcached
import pytest
import trustme
from pymemcache.client.base import Client

from security.accounts import PASSWORDS
from security.certificates import Authority, is_served, mark_as_version_1
from security.command import refusal, run
from support.process import wait_until
from support.wire import Wire

TLS_1_2, TLS_1_3 = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3
LARGE_VALUE = bytes(range(250)) * 4000


def presented(wire):
    return wire.socket.getpeercert(binary_form=True)


@pytest.mark.parametrize("version", [TLS_1_2, TLS_1_3], ids=str)
def test_pymemcache(launch, cleanup, authority, version):
    server = launch(*authority.flags())
    client = Client(server.address, tls_context=authority.context(version=version))
    cleanup.callback(client.close)
    values = {f"key:{size}": LARGE_VALUE[:size] for size in (0, 1, 16_383, 16_385, 1_000_000)}
    assert client.set_many(values, noreply=False) == []
    assert client.get_many(values) == values


def test_python_binary_memcached_with_a_login(launch, cleanup, authority, auth_file):
    server = launch("-S", "-Y", auth_file, *authority.flags())
    address = "{}:{}".format(*server.address)
    client = bmemcached.Client(
        [address], "shop", PASSWORDS["shop"], tls_context=authority.context()
    )
    cleanup.callback(client.disconnect_all)
    assert client.set("key", LARGE_VALUE, compress_level=0)
    assert client.get("key") == LARGE_VALUE


@pytest.mark.parametrize("key_type", trustme.KeyType, ids=str)
def test_either_kind_of_key_serves(launch, authority, key_type):
    authority.renew(key_type=key_type)
    assert is_served(launch(*authority.flags()), authority.context())


def test_plain_text_on_a_tls_listener_runs_nothing(launch, make_wire, authority):
    server = launch(*authority.flags())
    plain = make_wire(server)
    plain.send("set key 0 0 1\r\nx\r\n")
    assert b"STORED" not in plain.rest()
    assert make_wire(server, tls=authority.context()).get("key") is None


def test_a_notls_listener_shares_the_cache(launch, make_wire, authority):
    server = launch(*authority.flags(), "-l", "127.0.0.1:0", "-l", "notls:127.0.0.1:0")
    encrypted, plain = server.addresses
    make_wire(plain).set("key", "value")
    assert make_wire(encrypted, tls=authority.context()).get("key") == b"value"


def test_replies_before_quit_arrive_and_the_session_ends_cleanly(launch, make_wire, authority):
    wire = make_wire(launch(*authority.flags()), tls=authority.context())
    wire.socket.suppress_ragged_eofs = False
    wire.set("key", LARGE_VALUE)
    wire.send("mg key v\r\nquit\r\n")
    assert wire.rest() == b"VA 1000000\r\n" + LARGE_VALUE + b"\r\n"


# memcached numbers the versions from 0, which is TLS 1.0.
@pytest.mark.parametrize(("minimum", "served"), [(2, [TLS_1_2, TLS_1_3]), (3, [TLS_1_3])])
def test_the_minimum_version(launch, authority, minimum, served):
    server = launch(*authority.flags(ssl_min_version=minimum))
    offered = (TLS_1_2, TLS_1_3)
    assert [v for v in offered if is_served(server, authority.context(version=v))] == served


@pytest.mark.parametrize(
    ("mode", "served"),
    [
        (0, {"none", "trusted", "foreign", "expired"}),
        (1, {"none", "trusted"}),
        (2, {"trusted"}),
        (3, {"trusted"}),
    ],
)
def test_client_certificates(launch, authority, tmp_path, mode, served):
    server = launch(*authority.flags(ssl_ca_cert=authority.ca_file, ssl_verify_mode=mode))
    certificates = {
        "none": None,
        "trusted": authority.issue_to_client(),
        "foreign": Authority(tmp_path / "foreign").issue_to_client(),
        "expired": authority.issue_to_client(not_after=datetime(2020, 1, 1, tzinfo=UTC)),
    }
    for version in (TLS_1_2, TLS_1_3):
        contexts = {name: authority.context(held, version) for name, held in certificates.items()}
        assert {name for name in contexts if is_served(server, contexts[name])} == served


def test_refresh_certs_changes_new_connections_and_keeps_old_ones(launch, make_wire, authority):
    server = launch(*authority.flags())
    old = make_wire(server, tls=authority.context())
    renewed = authority.renew()
    assert presented(make_wire(server, tls=authority.context())) == presented(old)

    assert old.ask("refresh_certs") == "OK"

    on_every_worker = [make_wire(server, tls=authority.context()) for _ in range(8)]
    assert {presented(wire) for wire in on_every_worker} == {renewed}
    assert old.ask("mn") == "MN"


def test_refresh_certs_can_withdraw_trust_even_from_a_resumed_session(launch, authority, tmp_path):
    clients = Authority(tmp_path / "clients")
    server = launch(*authority.flags(ssl_ca_cert=clients.ca_file, ssl_verify_mode=2))
    context = authority.context(clients.issue_to_client())
    with Wire(server.address, tls=context) as wire:
        successor = Authority(tmp_path / "clients")
        assert wire.ask("refresh_certs") == "OK"
        session = wire.socket.session

    with (
        Wire(server.address) as plain,
        context.wrap_socket(plain.socket, server_hostname="localhost", session=session) as resumed,
        pytest.raises(ssl.SSLError, match="ALERT"),
    ):
        resumed.recv(1)
    assert is_served(server, authority.context(successor.issue_to_client()))


SPOILERS = {
    "missing": lambda key_file: key_file.unlink(),
    "empty": lambda key_file: key_file.write_text(""),
    "cut short": lambda key_file: key_file.write_text(key_file.read_text()[:100]),
    "another's": lambda key_file: trustme.CA().private_key_pem.write_to_path(key_file),
}


@pytest.mark.parametrize("fault", SPOILERS)
def test_a_bad_key_is_named_and_never_put_in_service(launch, make_wire, authority, fault):
    server = launch(*authority.flags())
    wire = make_wire(server, tls=authority.context())
    SPOILERS[fault](authority.key_file)

    reply = wire.ask("refresh_certs")
    assert "ERROR" in reply
    assert authority.key_file.name in reply
    assert presented(make_wire(server, tls=authority.context())) == presented(wire)
    assert authority.key_file.name in refusal(*authority.flags())


@pytest.mark.parametrize("file", ["chain_file", "key_file", "ca_file"])
def test_a_file_that_cannot_be_read_is_not_a_wrong_setting(authority, file):
    getattr(authority, file).unlink()
    result = run("-p", 0, *authority.flags(ssl_ca_cert=authority.ca_file, ssl_verify_mode=2))
    assert result.returncode == 1
    assert f'{getattr(authority, file)}" for TLS: No such file' in result.stderr


def test_a_refused_certificate_gets_its_cause_in_words(launch, authority, tmp_path):
    server = launch("-v", *authority.flags(ssl_ca_cert=authority.ca_file, ssl_verify_mode=2))
    foreign = Authority(tmp_path / "foreign").issue_to_client()
    assert not is_served(server, authority.context(foreign))
    server.wait_for_log("the certificate is not signed by a CA in ssl_ca_cert")

    mark_as_version_1(authority.chain_file)
    context = authority.context()
    context.load_cert_chain(authority.chain_file, authority.key_file)
    assert not is_served(server, context)
    server.wait_for_log("the certificate is not X.509 version 3")
    assert "the certificate is not X.509 version 3" in refusal(*authority.flags())


def test_half_a_configuration_stops_the_start(authority):
    assert "ssl_chain_cert" in refusal("-Z")
    assert "ca_cert" in refusal(*authority.flags(ssl_verify_mode=2))


def test_a_client_that_leaves_mid_record_frees_its_connection(launch, make_wire, authority):
    server = launch(*authority.flags())
    control = make_wire(server, tls=authority.context())
    with Wire(server.address) as wire:
        wire.send(b"\x16\x03\x01\x02\x00\x01")
        wait_until(lambda: control.stat("curr_connections") == 2)
    wait_until(lambda: control.stat("curr_connections") == 1)


def test_a_reload_can_move_to_other_certificate_files(make_server, make_wire, tmp_path):
    def issue(name):
        issuer, file = trustme.CA(), tmp_path / name
        issuer.issue_cert("localhost", "127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            file
        )
        return file, ssl.create_default_context(cadata=issuer.cert_pem.bytes().decode())

    (old_file, _), (new_file, trusting_new) = issue("old.pem"), issue("new.pem")
    server = make_server(tls={"chain_cert": old_file})
    server.reload(tls={"chain_cert": new_file})
    assert make_wire(server, tls=trusting_new).ask("refresh_certs") == "OK"
    assert make_wire(server, tls=trusting_new).ask("mn") == "MN"
