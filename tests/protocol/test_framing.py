"""Requests get the same replies, in order, however the bytes arrive and on any kind of socket."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import binary
from support.binary import Op

TEXT = [
    ("set k 5 0 4\r\na\r\nb\r\n", "STORED\r\n"),
    ("replace none 0 0 1\r\na\r\n", "NOT_STORED\r\n"),
    ("append k 0 0 1 noreply\r\nc\r\n", ""),
    ("get none k\r\n", "VALUE k 5 5\r\na\r\nbc\r\nEND\r\n"),
    ("set k x 0 2\r\nmn\r\n", "CLIENT_ERROR bad command line format\r\n"),
    ("set k 0 0 -1\r\n", "CLIENT_ERROR bad command line format\r\n"),
    ("set k x 0 0\r\n\r\n", "CLIENT_ERROR bad command line format\r\n"),
    ("bogus\r\n", "ERROR\r\n"),
    ("ms n 2 k\r\n41\r\n", "HD kn\r\n"),
    ("ma n v\n", "VA 2\r\n42\r\n"),
    ("gat 0 n\r\n", "VALUE n 0 2\r\n42\r\nEND\r\n"),
    ("delete k\r\n", "DELETED\r\n"),
]
TEXT_REQUESTS = "".join(request for request, _ in TEXT).encode()
TEXT_REPLIES = "".join(reply for _, reply in TEXT).encode()

BINARY_REQUESTS = b"".join(
    [
        binary.store(Op.SETQ, "k", "41"),
        binary.request(Op.UNASSIGNED, value="skipped"),
        binary.arithmetic(Op.INCREMENTQ, "k"),
        binary.request(Op.GETKQ, "none"),
        binary.request(Op.GETK, "k"),
        binary.request(Op.DELETE, "k"),
    ]
)


def check_text_replies(wire):
    assert wire.read(len(TEXT_REPLIES)) == TEXT_REPLIES


def check_binary_replies(wire):
    replies = [binary.read(wire) for _ in range(3)]
    assert [(reply.op, reply.key, reply.value) for reply in replies] == [
        (Op.UNASSIGNED, b"", b"Unknown command"),
        (Op.GETK, b"k", b"42"),
        (Op.DELETE, b"", b""),
    ]


conversations = pytest.mark.parametrize(
    ("requests", "check_replies"),
    [(TEXT_REQUESTS, check_text_replies), (BINARY_REQUESTS, check_binary_replies)],
    ids=["text", "binary"],
)


@pytest.fixture
def server(make_server):
    return make_server(threads=1)


@pytest.fixture
def send_pieces(wire):
    """A round trip to the only worker after each piece keeps the kernel from joining them."""

    def send(connection, pieces):
        for piece in pieces:
            connection.send(piece)
            assert wire.ask("mn") == "MN"

    return send


@conversations
def test_requests_cut_at_any_byte(server, make_wire, send_pieces, requests, check_replies):
    for cut in range(1, len(requests)):
        with make_wire(server) as connection:
            send_pieces(connection, [requests[:cut], requests[cut:]])
            check_replies(connection)


@conversations
def test_requests_sent_a_byte_at_a_time(server, make_wire, send_pieces, requests, check_replies):
    connection = make_wire(server)
    send_pieces(connection, [bytes([byte]) for byte in requests])
    check_replies(connection)


@conversations
def test_a_client_that_stops_sending_still_gets_its_replies(wire, requests, check_replies):
    wire.send(requests)
    wire.socket.shutdown(socket.SHUT_WR)

    check_replies(wire)
    assert wire.rest() == b""


@conversations
def test_ipv6(make_server, make_wire, requests, check_replies):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    wire = make_wire(make_server(listen=["::1"]))

    wire.send(requests)
    check_replies(wire)
    assert wire.socket.family == socket.AF_INET6


@conversations
def test_unix_socket(make_server, make_wire, tmp_path, requests, check_replies):
    path = str(tmp_path / "socket")
    make_server(socket=path)
    wire = make_wire(path)

    wire.send(requests)
    check_replies(wire)


def test_a_long_pipeline_gets_one_reply_for_each_request_in_order(wire):
    with ThreadPoolExecutor(1) as sender:
        sent = sender.submit(wire.send, TEXT_REQUESTS * 5000)
        assert wire.read(len(TEXT_REPLIES) * 5000) == TEXT_REPLIES * 5000
        sent.result()
    assert wire.ask("mn") == "MN"


def test_values_around_every_power_of_two_come_back_whole(wire):
    noise = random.Random(0).randbytes(2**19 + 80)
    for size in (2**power + step for power in range(7, 20) for step in range(-80, 80, 3)):
        wire.set("k", noise[-size:])
        assert wire.get("k") == noise[-size:], size


def test_an_unfinished_write_stores_nothing(server, wire, make_wire):
    wire.set("k", "old")
    leaver = make_wire(server)
    leaver.send("set k 0 0 3\r\nnew")
    leaver.socket.shutdown(socket.SHUT_WR)

    assert leaver.rest() == b""
    assert wire.get("k") == b"old"


def test_too_large_is_answered_only_once_the_data_is_skipped(server, wire, make_wire, send_pieces):
    writer = make_wire(server)
    send_pieces(writer, [b"set k 0 0 2000000\r\n", b"mn\r\n" * 499_999])
    writer.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        writer.socket.recv(1)
    writer.socket.settimeout(20)

    assert writer.ask("last") == "SERVER_ERROR object too large for cache"
    assert writer.ask("get k") == "END"


@pytest.mark.parametrize("command", ["get", "gets", "gat 100", "gats 100"])
def test_a_line_of_many_keys(wire, command):
    keys = [f"key:{n:020}" for n in range(8000)]
    for key in keys[::1000]:
        wire.set(key, "a")

    wire.send(f"{command} {' '.join(keys)}\r\n")
    assert list(wire.items()) == keys[::1000]


def test_any_other_line_may_not_run_past_2048_bytes(wire):
    wire.send("delete " + "k" * 2100)
    assert wire.rest() == b""


def test_the_limit_holds_for_a_line_that_arrives_whole_too(wire):
    wire.send("delete k" + " " * 3000 + "\r\n")
    assert wire.rest() == b""


@pytest.mark.parametrize(
    ("protocol", "answers_text", "answers_binary"),
    [("auto", True, True), ("ascii", True, False), ("binary", False, True)],
)
def test_the_protocol_can_be_restricted(
    make_server, make_wire, protocol, answers_text, answers_binary
):
    server = make_server(protocol=protocol)

    def replies_to(request):
        wire = make_wire(server)
        wire.send(request)
        wire.socket.shutdown(socket.SHUT_WR)
        return wire.rest()

    assert (replies_to("mn" + " " * 30 + "\r\n") == b"MN\r\n") == answers_text
    assert replies_to(binary.request(Op.NOOP)).startswith(b"\x81") == answers_binary
