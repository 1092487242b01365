"""Clients that announce large values, and send them slowly or never."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from limits.trial import LARGE_VALUE, STALL_SECONDS, send_until_closed, trial
from support import binary
from support.binary import Op, Status
from support.process import wait_until

BODY = memoryview(bytes(range(250)) * 4000)


def text_header(key, size):
    return b"set %s 0 0 %d\r\n" % (key, size)


def meta_header(key, size):
    return b"ms %s %d\r\n" % (key, size)


def binary_header(key, size):
    return binary.HEADER.pack(0x80, Op.SET, len(key), 8, 0, 0, 8 + len(key) + size, 0, 0) + (
        bytes(8) + key
    )


every_protocol = pytest.mark.parametrize("header", [text_header, meta_header, binary_header])


def stall_at_900_kb(header):
    def act(wire, number):
        wire.send(header(b"upload:%d" % number, len(BODY)))
        send_until_closed(wire, BODY[:900_000])

    return act


@every_protocol
def test_nothing_is_evicted_for_bytes_not_yet_received(header):
    with trial() as t:
        evictions = t.stat("evictions")
        for number in range(200):
            t.connect().send(header(b"upload:%d" % number, 400_000))
        t.settle()

        assert t.stat("evictions") == evictions
        assert t.stat("buffer_bytes") < 400_000
        t.control.set("wanted", bytes(600_000))
        assert t.control.get("wanted") == bytes(600_000)


def test_a_thousand_stalled_uploads_are_held_back_and_leave_the_cache_alone():
    with trial(stall_timeout=STALL_SECONDS) as t:
        evictions = t.stat("evictions")
        t.crowd(1000, stall_at_900_kb(text_header))
        wait_until(lambda: t.stat("stalled_uploads") >= 20)

        assert t.stat("evictions") <= evictions + 1  # One may make room for the bystander.
        assert t.control.get("large") == LARGE_VALUE


@every_protocol
@pytest.mark.slow
def test_every_stalled_upload_times_out_but_not_one_that_was_made_to_wait(header):
    with trial(stall_timeout=1) as t:
        count = 2 * t.stat("buffer_limit_bytes") // 900_000
        t.crowd(count, stall_at_900_kb(header))
        t.settle()

        patient = t.connect()
        patient.set("wanted", bytes(BODY))
        wait_until(lambda: t.stat("stalled_uploads") == count)
        assert patient.get("wanted") == BODY
        assert patient.get("upload:0") is None


def test_a_thousand_slow_uploads_all_succeed():
    def upload_slowly(wire, number):
        wire.send(text_header(b"upload:%d" % number, len(BODY)))
        wire.send(BODY[:900_000])
        time.sleep(0.02)
        wire.send(BODY[900_000:])
        return wire.ask("")

    with trial() as t:
        uploads = t.crowd(1000, upload_slowly)
        assert {upload.result() for upload in uploads} == {"STORED"}
        assert t.stat("stalled_uploads") == 0


def test_an_upload_that_keeps_moving_may_outlast_the_timeout():
    with trial(stall_timeout=1) as t:
        wire = t.connect()
        wire.send(text_header(b"wanted", len(BODY)))
        for start in range(0, len(BODY), 50_000):
            wire.send(BODY[start : start + 50_000])
            time.sleep(0.1)
        assert wire.ask("") == "STORED"


@pytest.mark.slow
def test_a_slow_upload_gets_all_of_the_timeout_for_each_step():
    def upload_in_steps(wire, number):
        time.sleep(number / 16)
        wire.send(text_header(b"upload:%d" % number, 1_100_000) + BODY[:80_000])
        for _ in range(2):
            # The first piece is read at once, and the second waits for more to come.
            time.sleep(3.3)
            wire.send(BODY[:1400])
            time.sleep(0.02)
            wire.send(BODY[:3600])
        wire.send(BODY[:10_000])
        wire.send(BODY)
        return wire.ask("")

    with trial("-I", "2m", stall_timeout=4) as t:
        assert {upload.result() for upload in t.crowd(16, upload_in_steps)} == {"STORED"}


def test_an_abandoned_upload_keeps_the_old_value():
    with trial() as t:
        wire = t.connect()
        wire.send(text_header(b"large", len(BODY)) + BODY[:900_000])
        t.settle()
        wire.close()
        wait_until(lambda: t.stat("buffer_bytes") == 0)
        assert t.control.get("large") == LARGE_VALUE


@every_protocol
def test_an_oversized_value_is_skipped_rather_than_buffered(header):
    with trial() as t:
        wire = t.connect()
        wire.send(header(b"huge", 200 * len(BODY)))
        for _ in range(200):
            wire.send(BODY)
        if header is binary_header:
            assert binary.read(wire).status == Status.TOO_LARGE
        else:
            assert wire.ask("") == "SERVER_ERROR object too large for cache"


def test_values_of_the_largest_legal_size_finish_side_by_side(launch, make_wire):
    server = launch("-m", 64, "-I", "32m")
    value = bytes(31 * 2**20)
    wires = [make_wire(server) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda wire: wire.store("set", "huge", value), wires)
        assert list(replies) == ["STORED"] * 4
        assert all(threads.map(lambda wire: wire.get("huge") == value, wires))


def test_a_set_that_has_wholly_arrived_passes_stalled_ones_of_every_size():
    with trial() as t:
        for count, size in [(100, 1_000_000), (100, 60_000), (700, 9_000)]:
            for _ in range(count):
                sent = BODY[: min(size - 100, 100_000)]
                t.connect().send(text_header(b"upload", size) + sent)
            t.settle()
        assert t.connect(timeout=10).store("set", "wanted", bytes(10_000)) == "STORED"
