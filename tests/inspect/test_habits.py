"""Wrong TTLs, stuck locks, formats that flip and flushes, beside traffic that only looks so."""

import json
import os
import pickle
import time

import pytest
from pymemcache.client.base import Client
from pymemcache.serde import CompressedSerde

from support import binary
from support.binary import Op
from support.process import wait_until

DAY, YEAR = 86400, 365 * 86400


def flat(text):
    return " ".join(text.split())


@pytest.fixture
def found(diagnosis):
    return lambda: [group[:2] for group in diagnosis()]


@pytest.mark.parametrize("ttl", [-1, -3600])
def test_a_negative_ttl_in_the_binary_protocol(wire, diagnosis, run, ttl):
    binary.ask(wire, binary.store(Op.SET, "offer:1", "x", exptime=ttl % 2**32))
    binary.ask(wire, binary.timed(Op.TOUCH, "offer:1", ttl % 2**32))

    assert diagnosis() == [("far_future", "offer:*", 2)]
    assert "a negative TTL, which the binary protocol reads as a date" in flat(run("doctor"))


def test_a_date_that_a_library_takes_for_a_duration(wire, diagnosis, run):
    wire.set("offer:1", "x", exptime=2 * int(time.time()) + 3600)
    assert diagnosis() == [("far_future", "offer:*", 1)]
    assert "the current time had been added again" in flat(run("doctor"))


def test_decades_are_a_way_to_say_for_ever(wire, diagnosis):
    for years in 1, 5, 10, 20, 30, 50, 100:
        wire.set(f"config:{years}", "x", exptime=int(time.time()) + years * YEAR)
    assert diagnosis() == []


def test_90_days_in_a_touch_or_for_a_new_counter(wire, wire_of, found):
    wire.set("login:1", "x")
    assert wire.ask(f"touch login:1 {90 * DAY}") == "TOUCHED"
    binary.ask(wire_of("web1"), binary.arithmetic(Op.INCREMENT, "quota:1", exptime=90 * DAY))

    assert sorted(found()) == [("expired_on_arrival", "login:*"), ("expired_on_arrival", "quota:*")]


@pytest.mark.parametrize("late", [3600, None], ids=["a time zone", "negative"])
@pytest.mark.parametrize("key", ["rate:{}", "ranking"])
def test_a_family_that_always_arrives_expired(wire, found, late, key):
    numbers = iter(range(100_000))

    def serve_a_while():
        for _, number in zip(range(30), numbers, strict=False):
            wire.set(f"product:{number}", "x", exptime=60)
            wire.set(key.format(number), "x", exptime=int(time.time()) - late if late else -1)
        return found()

    assert wait_until(serve_a_while) == [("expired_on_arrival", key.format("*"))]


def test_values_that_expire_on_purpose_or_now_and_then(wire, found):
    for number in range(100):
        wire.set(f"token:{number}", "x", exptime=int(time.time()) + (60 if number % 3 else -5))
        wire.set(f"page:{number}", "x")
    for number in range(100):
        wire.set(f"page:{number}", "x", exptime=-1)
        wire.store("add", f"probe:{number}", "", exptime=-1)
    assert found() == []


@pytest.fixture
def contend(cache, wire_of):
    """Another writer tries for the lock every 5 seconds."""

    def fail_to_add(key, times=5):
        rival = wire_of("web1")
        for _ in range(times):
            cache.advance(5)
            assert rival.store("add", key, "web1") == "NOT_STORED"

    return fail_to_add


def hang_up(wire):
    wire.send("quit\r\n")
    wire.rest()


@pytest.mark.parametrize("key", ["lock:report", "nightly"])
def test_a_job_dies_with_its_lock(wire_of, contend, found, run, key):
    cron = wire_of("cron")
    assert cron.store("add", key, "cron") == "STORED"
    assert cron.ask(f"delete {key}") == "DELETED"
    assert cron.store("add", key, "cron") == "STORED"
    contend(key, 20)
    assert found() == []

    hang_up(cron)
    wait_until(lambda: contend(key) or found())

    assert found() == [("stuck_lock", key)]
    assert "could not take this lock, which cron took" in flat(run("doctor"))
    assert "stuck_lock" in run("explain", key)
    run("delete", "--pattern", key, "--yes")
    assert wire_of("web1").store("add", key, "web1", exptime=60) == "STORED"


def test_a_lock_from_before_a_restart_is_stuck_after_ten_minutes(cache, wire, contend, found):
    wire.set("lock:report", "cron")
    contend("lock:report")
    assert found() == []
    cache.advance(600)
    contend("lock:report")
    assert found() == [("stuck_lock", "lock:report")]


def test_failed_adds_that_are_no_stuck_lock(wire_of, contend, found):
    cron = wire_of("cron")
    cron.store("add", "lock:timed", "cron", exptime=3600)
    cron.store("add", "migrated:7", "1")
    for key in "visits", "version":
        cron.set(key, "0")
        cron.ask(f"delete {key}")
        cron.store("add", key, "0")
    assert (cron.ask("incr visits 1"), cron.get("version")) == ("1", b"0")
    hang_up(cron)

    for key in "lock:timed", "migrated:7", "visits", "version":
        contend(key)

    assert found() == []


def test_two_programs_on_one_host_disagree_on_a_format(cache, wire_of, found, run):
    site, worker, profile = wire_of("web1"), wire_of("web1"), {"name": "x"}
    for _ in range(4):
        site.set("user:42:profile", json.dumps(profile))
        worker.set("user:42:profile", pickle.dumps(profile), flags=1)

    assert found() == [("flags_changed", "user:*:profile")]
    assert "they keep flipping back and forth" in flat(run("doctor"))


def test_one_serializer_and_a_migration_are_quiet(cache, cleanup, wire, found):
    client = Client(cache.door("web1"), serde=CompressedSerde(), default_noreply=False)
    cleanup.callback(client.close)
    for value in [{"a": 1}, None, {"a": 2}, 7, {"a": 3}, ["long"] * 999, {"a": 4}, True] * 5:
        client.set("result", value)
    for flags in 0, 1, 4:
        for number in range(50):
            wire.set(f"user:{number}", "{x}", flags=flags)
    assert found() == []


def test_a_flush_names_who_and_when(cache, wire, wire_of, ask, run):
    wire.set("login:1", "x")
    assert wire_of("cron").ask("flush_all") == "OK"

    (group,) = ask("doctor")

    assert (group["finding"], group["example"]["writer"]) == ("flush", "cron")
    assert group["example"]["time"] == cache.events[-1].time
    assert "flushed the cache" in flat(run("doctor"))
    assert cache.findings == []


def test_a_delayed_flush_counts_when_it_fires_and_an_empty_one_never(cache, wire, diagnosis):
    wire.ask("flush_all")
    wire.set("login:1", "x")
    wire.ask("flush_all 60")
    assert diagnosis() == []
    cache.advance(61)
    assert diagnosis() == [("flush", "*", 1)]


@pytest.mark.parametrize(
    ("cycle", "words"),
    [
        ("add k 0 0 1 noreply\r\nx\r\n", "^ 3,000 times since"),
        ("touch k 0 noreply\r\nincr k 1 noreply\r\n", "these 2 events, 3,000 times since"),
        ("touch k 0 noreply\r\nincr k 1 noreply\r\ndecr k 1 noreply\r\n", "3 events, 3,000 times"),
    ],
    ids=["one", "two", "three"],
)
@pytest.mark.memglass(memory="1g", threads=1)
def test_explain_counts_every_repeat(wire, run, cycle, words):
    wire.set("k", "1")
    assert wire.ask(cycle * 3000 + "mn") == "MN"

    output = flat(run("explain", "k"))

    assert words in output
    assert "... 1 older event " in output


@pytest.mark.parametrize("ending", ["", " noreply"])
def test_an_append_that_outgrows_the_limit(wire, run, ending):
    wire.set("log", os.urandom(1020 << 10))
    wire.send(f"append log 0 0 10240{ending}\r\n{'x' * 10240}\r\nmn\r\n")
    wire.lines(until="MN")

    assert "the value has outgrown the size limit" in flat(run("doctor"))
    assert ending or "could not append 10 KiB to the 1020 KiB" in flat(run("doctor"))
