"""Lines that never end, and streams of requests that never pause."""

import threading

import pytest

from limits.trial import send_until_closed, trial
from support import binary
from support.binary import Op
from support.process import wait_until

LINE_LIMIT = 2048
FETCH_LINE_LIMIT = 8 * 2**20
KEYS = b" " + b"k" * 99


@pytest.mark.parametrize("command", [b"get", b"gets", b"gat 0", b"gats 0"])
def test_an_endless_fetch_gets_an_error_and_is_closed(command):
    with trial() as t:
        wire = t.connect()
        send_until_closed(wire, command + KEYS * (2 * FETCH_LINE_LIMIT // len(KEYS)))
        assert wire.rest() == b"CLIENT_ERROR line too long\r\n"
        assert t.stat("long_lines") == 1


def test_the_longest_fetch_is_answered(wire):
    wire.set("last", "value")
    line = (b"get" + KEYS * 80_000).ljust(FETCH_LINE_LIMIT - len(b"last\r\n")) + b"last\r\n"
    wire.send(line)
    assert wire.items()["last"].value == b"value"


def test_many_long_fetches_at_once_share_the_budget():
    def fetch(wire, _):
        return wire.ask(line)

    line = b"get" + KEYS * 70_000
    with trial() as t:
        assert {client.result() for client in t.crowd(30, fetch)} == {"END"}


@pytest.mark.slow
def test_long_fetches_that_stall_time_out():
    line = b"get" + KEYS * 70_000
    with trial(stall_timeout=1) as t:
        t.crowd(12, lambda wire, _: send_until_closed(wire, line))
        wait_until(lambda: t.stat("stalled_uploads") == 12, timeout=60)


@pytest.mark.parametrize("start", [b"set ", b"mg ", b"delete ", b"getx ", b"explain ", b" ", b"x"])
def test_any_other_line_is_closed_past_2048_bytes(server, wire, make_wire, start):
    offender = make_wire(server)
    offender.send(start.ljust(LINE_LIMIT + 1, b"x"))
    assert offender.rest() == b""
    assert wire.stat("long_lines") == 1


def test_a_line_of_2048_bytes_may_wait_for_its_ending(server, wire, make_wire):
    patient = make_wire(server)
    patient.send(b"mn".ljust(LINE_LIMIT))
    assert wire.stat("long_lines") == 0
    patient.send("\n")
    assert patient.line() == "MN"


# None of these has a reply, so a full output buffer never makes the connection yield.
SILENT_REQUESTS = {
    "set": b"set key 0 0 1 noreply\r\nx\r\n",
    "miss": b"mg absent v q\r\n",
    "append": b"prepend large 0 0 0 noreply\r\n\r\n",
    "binary": binary.request(Op.GETQ, "absent"),
}


@pytest.mark.parametrize("kind", SILENT_REQUESTS)
def test_a_client_that_never_pauses_leaves_others_their_turn(kind):
    def flood(wire, _):
        while not done.is_set():
            wire.send(SILENT_REQUESTS[kind] * 10_000)

    done = threading.Event()
    with trial("-t", 1) as t:
        floods = t.crowd(2, flood)
        wait_until(lambda: t.stat("conn_yields") > 0)
        for _ in range(20):
            assert t.connect().ask("mn") == "MN"
        assert not any(flood.done() for flood in floods)
        done.set()
