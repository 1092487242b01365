"""A clean stop runs every complete request that has arrived, and waits for no client for long."""

import os
import signal
import socket
import threading
import time
from contextlib import closing, suppress

import pytest

from memglass import Server
from support.process import wait_until

LARGE_VALUE = bytes(1_000_000)


@pytest.fixture
def snapshot(tmp_path):
    return tmp_path / "snapshot"


@pytest.fixture
def restarted(make_server, make_wire, snapshot):
    return lambda: make_wire(make_server(snapshot=snapshot))


def sets(prefix, count, suffix=" noreply"):
    return "".join(f"set {prefix}:{number} 0 0 1{suffix}\r\nx\r\n" for number in range(count))


def test_requests_behind_a_shutdown_and_in_the_accept_queue_are_saved(
    launch, make_wire, snapshot, restarted
):
    server = launch("-A", "-t", 1, "-R", 1, "-e", snapshot)
    pipelining, stopping = make_wire(server), make_wire(server)
    pipelining.set("price", "old")
    assert stopping.ask("mn") == "MN"

    server.popen.send_signal(signal.SIGSTOP)
    os.waitpid(server.pid, os.WUNTRACED)
    stopping.send("shutdown\r\n")
    pipelining.send(
        sets("first", 1000) + "cache_memlimit 64\r\ndelete price\r\nset half 0 0 2\r\nx"
    )
    for number in range(200):
        # These have gone by the time of their first reply, so sending the second fails.
        with closing(make_wire(server)) as queued:
            queued.send(sets(number, 5, suffix=""))
    server.popen.send_signal(signal.SIGCONT)

    assert pipelining.rest() == b"OK\r\nDELETED\r\n"
    assert server.popen.wait(30) == 0
    wire = restarted()
    assert (wire.get("price"), wire.stat("curr_items")) == (None, 2000)


def test_requests_behind_unread_replies_are_saved(launch, make_wire, snapshot, restarted):
    server = launch("-e", snapshot)
    wire, control = make_wire(server), make_wire(server)
    wire.set("price", LARGE_VALUE)
    wire.send("get price\r\n" * 50 + sets("late", 100) + "delete price\r\n")
    wait_until(lambda: "conn_mwrite" in control.stats("conns").values())

    assert server.stop() == 0
    wire = restarted()
    assert (wire.get("price"), wire.stat("curr_items")) == (None, 100)


def test_a_client_that_never_stops_sending_does_not_hold_up_the_stop(make_wire):
    def flood():
        deadline, requests = time.monotonic() + 20, sets("flood", 10_000).encode()
        with suppress(OSError), socket.create_connection(address, 20) as client:
            while time.monotonic() < deadline:
                client.sendall(requests)
            outlasted.set()

    outlasted = threading.Event()
    with Server(port=0) as server:
        address, idle = server.address, make_wire(server)
        flooder = threading.Thread(target=flood)
        flooder.start()
        wait_until(lambda: idle.stat("curr_items") > 0)
    flooder.join()
    assert not outlasted.is_set()
    assert idle.rest() == b""
