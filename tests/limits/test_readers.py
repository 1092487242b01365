"""Clients that ask for much, and read it slowly or never."""

import time

import pytest

from limits.trial import ETHERNET_SEGMENT, LARGE_VALUE, STALL_SECONDS, send_until_closed, trial
from support import binary
from support.binary import Op
from support.process import wait_until

# 50 MB of replies each: far more than the kernel's socket buffers take.
GREEDY_REQUESTS = {
    "get": b"get large\r\n" * 100,
    "multi-get": b"get" + b" large" * 100 + b"\r\n",
    "meta": b"mg large v\r\n" * 100,
    "binary": binary.request(Op.GETKQ, "large") * 100,
}


@pytest.mark.parametrize("command", ["get", "gets", "gat 0", "gats 0"])
def test_a_get_of_100_000_keys_streams(command):
    value = bytes(2000)
    keys = [f"key:{number % 1000}" for number in range(100_000)]
    with trial() as t:
        wire = t.connect()
        for key in keys[:1000]:
            wire.set(key, value)

        wire.send(f"{command} {' '.join(keys)}\r\n")
        for key in keys:
            assert wire.line().split()[:4] == ["VALUE", key, "0", "2000"]
            assert wire.block(2000) == value
        assert wire.line() == "END"


@pytest.mark.parametrize("kind", GREEDY_REQUESTS)
def test_clients_that_never_read_time_out_and_block_no_write(kind):
    with trial(stall_timeout=STALL_SECONDS) as t:
        t.never_read(100, GREEDY_REQUESTS[kind])
        wait_until(lambda: t.stat("buffer_bytes") > 0)

        for number in range(20):
            t.control.set(f"new:{number}", LARGE_VALUE)
        wait_until(lambda: t.stat("stalled_readers") == 100)


def test_a_thousand_clients_that_never_read_stay_within_the_budget():
    with trial() as t:
        t.never_read(1000, GREEDY_REQUESTS["get"], segment_size=ETHERNET_SEGMENT)
        t.settle()
        wait_until(lambda: t.stat("buffer_bytes") > t.stat("buffer_limit_bytes") / 4)
        assert t.stat("buffer_bytes") <= t.stat("buffer_limit_bytes")


@pytest.mark.parametrize("line", ["stats", "version", "bogus", "explain large"])
def test_small_replies_do_not_pile_up_either(line):
    flood = f"{line}\r\n".encode() * 3_000_000
    with trial(stall_timeout=STALL_SECONDS) as t:
        t.crowd(4, lambda wire, _: send_until_closed(wire, flood))
        wait_until(lambda: t.stat("stalled_readers") == 4)


def test_a_reader_that_keeps_moving_may_outlast_the_timeout():
    with trial(stall_timeout=1) as t:
        wire = t.connect()
        wire.send(GREEDY_REQUESTS["get"])
        for _ in range(100):
            assert wire.items()["large"].value == LARGE_VALUE
            time.sleep(0.02)
        assert t.stat("stalled_readers") == 0


def test_clients_that_both_upload_and_download_do_not_deadlock():
    def exchange(wire, number):
        for _ in range(3):
            wire.send(b"set key:%d 0 0 500000\r\n%s\r\nget large\r\n" % (number % 9, LARGE_VALUE))
            assert wire.line() == "STORED"
            assert wire.items()["large"].value == LARGE_VALUE

    with trial() as t:
        for client in t.crowd(200, exchange):
            client.result()


def write_small_items(wire, count):
    wire.send(b"".join(b"set %0100d 0 0 1 noreply\r\nx\r\n" % number for number in range(count)))
    assert wire.ask("mn") == "MN"


def test_followers_are_few_and_cost_little_if_they_never_read():
    with trial() as t:
        for number in range(20):
            assert t.connect().ask("tail" if number % 2 else "watch mutations") == "OK"
        assert t.connect().ask("tail") == "WATCHER_TOO_MANY log watcher limit reached"
        write_small_items(t.control, 100_000)


@pytest.mark.parametrize("dump", ["lru_crawler metadump all", "lru_crawler mgdump all"])
def test_dumps_that_are_never_read_are_not_held_in_memory(dump):
    with trial(stall_timeout=STALL_SECONDS) as t:
        write_small_items(t.control, 200_000)
        for _ in range(10):
            assert t.connect().ask(dump) == "OK"
        wait_until(lambda: t.stat("stalled_readers") == 10)
