"""More addresses come than there are numbers for writers."""

import itertools
import json
import socket
import struct
import threading
from ipaddress import ip_address

import pytest

from memglass import Server
from support.process import wait_until

FIRST = ip_address("127.1.0.0")


@pytest.fixture
def visit():
    """`visit(server, *requests)` sends each from a new address, and returns the last of those."""
    addresses = (socket.inet_ntoa(number.to_bytes(4)) for number in itertools.count(int(FIRST)))

    def visit(server, *requests):
        for start in range(0, len(requests), 200):
            batch = [(next(addresses), request) for request in requests[start : start + 200]]
            clients = [connect(server, address, request) for address, request in batch]
            for client in clients:
                with client:
                    assert client.recv(100) == b"MN\r\n"
        return batch[-1][0]

    return visit


def connect(server, address, request=b""):
    client = socket.socket()
    # A reset leaves nothing in TIME_WAIT, where so many would slow every test's connections.
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.bind((address, 0))
    client.connect(server.address)
    client.sendall(request + b"mn\r\n")
    return client


def write(key):
    return b"ms %b 1 q\r\nx\r\n" % key


def story(wire, key):
    """The key's last writer, and the writers of its events."""
    wire.send(f"explain {key}\r\n")
    state, *events = (json.loads(line.partition(" ")[2]) for line in wire.lines())
    return (state["item"] or {}).get("writer"), [event["writer"] for event in events]


@pytest.mark.slow
def test_configured_names_get_numbers_when_items_hold_all_the_others(
    cleanup, make_wire, visit, tmp_path
):
    (file := tmp_path / "config.toml").touch()
    server = cleanup.enter_context(Server(file, port=0))
    visit(server, *(write(b"k%d" % number) for number in range(65_100)))
    wire = make_wire(server)
    assert story(wire, "k65099")[0] == "other"

    with connect(server, "127.0.0.7") as early:
        assert early.recv(100) == b"MN\r\n"
        file.write_text(
            '[writers]\nweb = ["127.0.0.1"]\n'
            '[[rules]]\nname = "few"\nkeys = ["p:*"]\nwriters = ["web", "127.0.0.7"]\n'
        )
        server.reload()
        early.sendall(b"ms p:2 1\r\nx\r\n")
        assert early.recv(100) == b"HD\r\n"
    wire.set("p:1", "x")

    writers = [story(wire, key)[0] for key in ("k0", "p:1", "p:2")]
    assert writers == [str(FIRST), "web", "127.0.0.7"]


@pytest.mark.slow
def test_numbers_are_reused_and_no_name_is_wrong(make_server, make_wire, visit, cleanup):
    queued, resume = [], threading.Event()

    class Slow:
        def on_events(self, events):
            resume.wait()
            queued.extend(events)

    server = make_server(plugins=[Slow()], history={"keys": ["told"]})
    cleanup.callback(resume.set)
    wire = make_wire(server)
    of_item = visit(server, write(b"item"))
    wait_until(lambda: server.stats("audit")["0:delivered"] == "1")
    of_history = visit(server, write(b"told") + b"md told q\r\n")
    keys = [b"queued:%d" % number for number in range(100)]
    last_queued = ip_address(visit(server, *(write(key) + b"md %b q\r\n" % key for key in keys)))
    silent = cleanup.enter_context(connect(server, "127.0.0.7"))
    assert silent.recv(100) == b"MN\r\n"

    visit(server, *[b""] * 65_100)
    resume.set()
    server.drain()

    def names_a_newcomer():
        server.advance(60)
        return visit(server, write(b"new")) == story(wire, "new")[0]

    wait_until(names_a_newcomer)
    visit(server, *[b""] * 60_000)  # These take every number that has come free.
    silent.sendall(write(b"late") + b"mn\r\n")
    assert silent.recv(100) == b"MN\r\n"
    assert [story(wire, key)[0] for key in ("item", "late")] == [of_item, "127.0.0.7"]
    assert story(wire, "told")[1] == [of_history] * 2
    writers = {event.writer for event in queued if event.key.startswith("queued:")}
    assert writers == {str(last_queued - number) for number in range(100)}
