"""The rules keep their promises through a live restart, and while a node warms from another."""

import json
import random

import pytest

from restart.helpers import RESTARTED, restart
from serve.helpers import write_many
from support.process import wait_until

REFUSED = "CLIENT_ERROR refused by rule shop"


def rule(settings):
    return f'[[rules]]\nname = "shop"\nkeys = ["p:*"]\n{settings}'


def ttl(wire, key):
    """None if the key has no item."""
    reply = wire.ask(f"mg {key} t")
    return None if reply == "EN" else int(reply.removeprefix("HD t"))


def waiting(wire):
    wire.send("rules\r\n")
    return json.loads(wire.lines()[0].partition(" ")[2])["waiting"]


@pytest.fixture
def ruled(launch, file, gate):
    """`ruled(settings, *flags)` launches a server with one rule, and with the gate."""

    def start(settings, *flags):
        file.write_text(rule(settings))
        return launch("--config", file, *flags, *gate.flags, **gate.options)

    return start


def test_reads_that_wait_for_a_fill_go_on_waiting(ruled, make_wire, gate):
    server = ruled("coalesce = 10")
    loader, *crowd = (make_wire(server) for _ in range(6))
    assert loader.get("p:1") is None
    for wire in crowd:
        wire.send("get p:1\r\n")
    wait_until(lambda: waiting(loader) == 5)

    gate.restart_halfway(server)
    wait_until(lambda: waiting(loader) == 5)
    gate.open()
    server.wait_for_log(RESTARTED)
    # The new program has not seen the loader's miss, so it makes one of the crowd a loader.
    wait_until(lambda: waiting(loader) == 4)
    loader.set("p:1", "loaded")

    assert sorted(len(wire.items()) for wire in crowd) == [0, 1, 1, 1, 1]


def test_a_write_that_races_across_a_restart_expires(ruled, make_wire, gate):
    server = ruled("drop_races = true")
    slow, other = make_wire(server), make_wire(server)
    # One slow fill gives a window of over 8 seconds, which outlasts the restart.
    assert slow.get("p:slow") is None
    assert slow.store("set", "p:clock", "x", exptime=2) == "STORED"
    wait_until(lambda: ttl(other, "p:clock") is None)
    slow.set("p:slow", "loaded")
    other.set("p:settled", "kept")
    other.set("p:updated", "old")
    assert [slow.get(key) for key in ("p:updated", "p:filled")] == [b"old", None]
    other.set("p:updated", "new")
    other.ask("delete p:filled")
    other.ask("delete p:doubted")
    other.set("p:doubted", "perhaps stale")

    gate.restart_halfway(server)
    slow.store("set", "p:updated", "built on old")
    assert ttl(other, "p:updated") != -1
    gate.open()
    server.wait_for_log(RESTARTED)
    slow.store("set", "p:filled", "stale")
    for key in ("p:doubted", "p:settled"):
        other.ask(f"touch {key} 0")

    assert ttl(other, "p:filled") in range(2, 31)
    assert ttl(other, "p:doubted") != -1
    assert ttl(other, "p:settled") == -1


def test_a_new_rule_covers_the_items_that_arrive(launch, make_wire, file):
    server = launch("--config", file)
    wire = make_wire(server)
    write_many(wire, 4000, random.Random(1).randbytes(1000), prefix=b"p")
    file.write_text(rule('max_age = 100\nmax_memory = "1m"\nrequire_cas = true'))

    restart(server)

    wait_until(lambda: wire.stat("bytes") < 1.2 * 2**20)
    key = next(key for number in range(4000) if wire.get(key := f"p:{number}"))
    assert ttl(wire, key) in range(101)
    assert wire.store("set", key, "blind") == REFUSED


def test_copies_come_under_the_rules(server, wire, ruled, make_wire):
    write_many(wire, 1000, prefix=b"p")
    flags = ("--warm-from", server.location, "--warm-rate", "1k")
    new = make_wire(ruled("max_age = 100\nrequire_cas = true", *flags))

    assert new.store("set", "p:1", "blind") == REFUSED
    assert ttl(new, "p:1") in range(101)
    wire.set("p:1", "changed")
    wait_until(lambda: new.get("p:1") == b"changed")


def test_a_copy_does_not_take_the_place_of_a_dropped_fill(server, wire, ruled, make_wire):
    node = ruled("drop_races = true", "--warm-from", server.location)
    slow, other = make_wire(node), make_wire(node)
    assert slow.get("p:1") is None
    other.ask("delete p:1")
    assert slow.store("set", "p:1", "stale") == "NOT_STORED"

    for key in ("p:1", "last"):
        wire.set(key, "theirs")
    wait_until(lambda: other.get("last"))
    assert other.get("p:1") is None


def test_a_write_over_a_copy_that_has_just_come_is_no_race(server, wire, ruled, make_wire):
    write_many(wire, 1000, prefix=b"p")
    new = make_wire(ruled("drop_races = true", "--warm-from", server.location, "--warm-rate", "1k"))
    assert new.store("set", "p:1", "ours") == "STORED"
    assert new.get("p:1") == b"ours"
