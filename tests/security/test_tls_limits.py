"""The bounds on memory hold over TLS too, where the library keeps buffers of its own."""

import threading
import time
from functools import partial

import pytest

from limits.trial import ETHERNET_SEGMENT, LARGE_VALUE, STALL_SECONDS, send_until_closed, trial
from support.process import wait_until

UPLOAD = b"set upload 0 0 1000000\r\n" + bytes(1_000_000)


@pytest.fixture
def tls_trial(authority):
    return partial(trial, *authority.flags(), ca_file=authority.ca_file)


def unfinished_handshake():
    """A ClientHello announced at 65,000 bytes, of which four records of 16,000 arrive."""
    message = b"\x01" + (65_000).to_bytes(3) + bytes(63_996)
    records = (message[start : start + 16_000] for start in range(0, 64_000, 16_000))
    return b"".join(b"\x16\x03\x01" + len(record).to_bytes(2) + record for record in records)


@pytest.mark.slow
def test_a_thousand_stalled_uploads(tls_trial):
    unfinished = UPLOAD[:900_000]
    with tls_trial(stall_timeout=STALL_SECONDS) as t:
        t.crowd(1000, lambda wire, _: send_until_closed(wire, unfinished))
        wait_until(lambda: t.stat("stalled_uploads") >= 20)
        assert t.control.get("large") == LARGE_VALUE


@pytest.mark.slow
def test_a_thousand_clients_that_never_read(tls_trial):
    with tls_trial() as t:
        t.never_read(1000, "get large\r\n" * 100, segment_size=ETHERNET_SEGMENT)
        t.settle()
        assert 0 < t.stat("buffer_bytes") <= t.stat("buffer_limit_bytes")


def test_a_thousand_unfinished_handshakes(tls_trial):
    with tls_trial() as t:
        for _ in range(1000):
            send_until_closed(t.connect(tls=None), unfinished_handshake())
        assert t.connect().get("large") == LARGE_VALUE


def test_a_handshake_that_stalls_times_out(tls_trial):
    with tls_trial(stall_timeout=STALL_SECONDS) as t:
        wire = t.connect(tls=None, timeout=20)
        wire.send(unfinished_handshake()[:100])
        assert wire.rest() == b""


def test_clients_that_never_read_time_out(tls_trial):
    with tls_trial(stall_timeout=STALL_SECONDS) as t:
        t.never_read(50, "get large\r\n" * 100)
        wait_until(lambda: t.stat("stalled_readers") == 50)


def test_a_slow_reader_gets_every_byte(tls_trial):
    with tls_trial(stall_timeout=2) as t:
        wire = t.connect()
        wire.send("get large\r\n" * 60)
        for _ in range(60):
            assert wire.items()["large"].value == LARGE_VALUE
            time.sleep(0.04)


def test_large_values_both_ways_with_the_budget_used_up(tls_trial):
    def exchange(wire, _):
        assert wire.ask(UPLOAD) == "STORED"
        assert wire.get("large") == LARGE_VALUE

    with tls_trial() as t:
        for client in t.crowd(150, exchange):
            client.result()


def test_requests_already_decrypted_are_not_left_waiting_for_the_socket(tls_trial):
    with tls_trial("-R", 5) as t:
        wire = t.connect()
        wire.send("mn\r\n" * 20_000)
        assert wire.read(80_000) == b"MN\r\n" * 20_000


def test_handshakes_do_not_disturb_a_connection_that_keeps_yielding(tls_trial):
    def pipeline(wire, _):
        while not done.is_set():
            wire.send("mn\r\n" * 4000)
            assert wire.read(16_000) == b"MN\r\n" * 4000

    done = threading.Event()
    with tls_trial("-t", 1, "-R", 1) as t:
        busy = t.crowd(3, pipeline)
        try:
            assert {t.connect(timeout=10).ask("mn") for _ in range(100)} == {"MN"}
        finally:
            done.set()
        for client in busy:
            client.result()
