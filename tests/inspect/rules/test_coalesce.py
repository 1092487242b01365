"""coalesce: a read waits for another client's fill, and never makes things worse.

Where a read must not wait, the rule allows longer than the wire's timeout.
"""

import select
import socket

import pytest

from memglass.errors import ConfigError
from support import binary
from support.binary import Op, Status
from support.process import wait_until

LONG = 10


@pytest.fixture
def connect(cache, make_wire):
    return lambda: make_wire(cache.door("web1"), timeout=LONG / 2)


@pytest.fixture
def done(ask):
    """The rule's counts that are not 0."""
    return lambda: {action: count for action, count in ask("rules")[0]["actions"].items() if count}


@pytest.fixture
def await_waiters(ask):
    return lambda count: wait_until(lambda: ask("rules")[0]["waiting"] == count)


@pytest.fixture
def loader(rule, connect):
    """It is loading `p:1`."""
    rule(coalesce=LONG)
    wire = connect()
    assert wire.get("p:1") is None
    return wire


@pytest.fixture
def crowd(connect, await_waiters):
    def gather(count, key="p:1"):
        wires = [connect() for _ in range(count)]
        for wire in wires:
            wire.send(f"get {key}\r\n")
        await_waiters(count)
        return wires

    return gather


def values(wire):
    return {key: item.value for key, item in wire.items().items()}


def test_one_load_serves_the_crowd(loader, crowd, done, run, cache):
    readers = crowd(39)
    loader.set("p:1", "loaded")

    assert [values(reader) for reader in readers] == [{"p:1": b"loaded"}] * 39
    assert (loader.stat("get_misses"), loader.stat("get_hits")) == (1, 39)
    assert done() == {"coalesce": 39}
    assert "coalesce 10s  held 39 reads for another's fill" in run("rules")
    assert "rule shop held this read until another client had filled" in run("explain", "p:1")
    assert [event.op for event in cache.events] == ["set"]


def test_in_every_protocol(loader, connect, await_waiters):
    meta, quiet_meta, plain, quiet = (connect() for _ in range(4))
    meta.send("mg p:1 v\r\n")
    quiet_meta.send("mg p:1 v q\r\nmg other v q\r\nmn\r\n")
    plain.send(binary.request(Op.GET, "p:1"))
    quiet.send(binary.request(Op.GETKQ, "p:1"))
    await_waiters(4)
    quiet.send(binary.request(Op.NOOP))
    loader.set("p:1", "x")

    assert [meta.line(), meta.line()] == quiet_meta.lines("MN") == ["VA 1", "x"]
    assert binary.read(plain).value == binary.read(quiet).value == b"x"
    assert binary.read(quiet).op == Op.NOOP


def test_a_real_clients_reads_wait(loader, client_of, await_waiters, in_thread):
    reads = [
        in_thread(client_of("web2").get, "p:1"),
        in_thread(client_of("web2").get_multi, ["p:1", "x"]),
    ]
    await_waiters(2)
    client_of("web1").set("p:1", b"loaded")
    assert [read.result() for read in reads] == [b"loaded", {"p:1": b"loaded"}]


def test_when_the_fill_is_dropped_one_waiter_becomes_the_loader(
    rule, connect, crowd, await_waiters
):
    rule(coalesce=LONG, drop_races=True)
    assert connect().get("p:1") is None
    readers = crowd(5)
    connect().ask("delete p:1")
    assert connect().store("set", "p:1", "old") == "NOT_STORED"

    (answered,), _, _ = select.select([reader.socket for reader in readers], [], [], LONG / 2)
    (heir,) = (reader for reader in readers if reader.socket is answered)
    assert values(heir) == {}
    await_waiters(4)
    heir.set("p:1", "new")
    assert [values(it) for it in readers if it is not heir] == [{"p:1": b"new"}] * 4


def test_nobody_waits_for_a_stale_fill_that_would_be_stored(loader, crowd, connect):
    (reader,) = crowd(1)
    connect().ask("delete p:1")
    assert values(reader) == {}


def test_a_loader_that_dies_costs_one_wait(rule, connect, done, run):
    rule(coalesce=0.3)
    assert [connect().get("p:1") for _ in range(5)] == [None] * 5
    assert done() == {"wait_in_vain": 1}
    assert "which did not come in time" in " ".join(run("explain", "p:1").split())


def test_a_fill_that_cannot_be_stored_lets_everyone_go(loader, crowd, connect):
    readers = crowd(3)
    assert loader.store("set", "p:1", bytes(2 << 20)).startswith("SERVER_ERROR")
    assert [values(reader) for reader in readers] == [{}] * 3
    assert connect().get("p:1") is None


@pytest.mark.parametrize("protocol", ["text", "meta", "binary"])
def test_a_multi_get_waits_once(rule, connect, cache, await_waiters, done, protocol):
    rule(coalesce=LONG)
    first, second, reader = connect(), connect(), connect()
    assert first.get("p:1") is None
    reader.send(
        {
            "text": "get p:1 p:2\r\n",
            "meta": "mg p:1 v q\r\nmg p:2 v q\r\nmn\r\n",
            "binary": b"".join(
                map(binary.request, [Op.GETKQ, Op.GETKQ, Op.NOOP], ["p:1", "p:2", ""])
            ),
        }[protocol]
    )
    await_waiters(1)
    cache.advance(LONG)
    assert second.get("p:2") is None
    first.set("p:1", "x")

    if protocol == "binary":
        assert [binary.read(reader).op for _ in range(2)] == [Op.GETKQ, Op.NOOP]
    else:
        assert reader.lines("END" if protocol == "text" else "MN")[1:] == ["x"]
    assert done() == {"coalesce": 1}


def test_a_read_whose_time_went_on_another_key_stops_nobody_from_waiting(
    loader, connect, cache, crowd, await_waiters
):
    reader, second = connect(), connect()
    reader.send("get p:1 p:2\r\n")
    await_waiters(1)
    cache.advance(LONG - 1)
    assert second.get("p:2") is None
    loader.set("p:1", "x")
    assert values(reader) == {"p:1": b"x"}

    (later,) = crowd(1, "p:2")
    second.set("p:2", "y")
    assert values(later) == {"p:2": b"y"}


def test_two_loaders_never_wait_for_each_other(loader, connect, done):
    other = connect()
    assert other.get("p:2") is None
    assert loader.get("p:2") is other.get("p:1") is None
    third = connect()
    third.send("get p:3 p:1\r\n")
    assert values(third) == {}
    assert done() == {}


def test_a_loader_may_look_again(loader, crowd):
    crowd(2)
    assert loader.get("p:1") is None


def test_a_loader_that_has_filled_its_key_waits_for_the_next(loader, connect, await_waiters):
    loader.set("p:1", "x")
    other = connect()
    assert other.get("p:2") is None
    loader.send("get p:2\r\n")
    await_waiters(1)
    other.set("p:2", "y")
    assert values(loader) == {"p:2": b"y"}


def test_a_read_with_requests_behind_it_does_not_wait(loader, connect, done):
    assert connect().ask("get p:1", "version") == "END"
    assert connect().ask("mg p:1 v q", "ms other 1", "x", "mn") == "HD"
    (reply,) = binary.exchange(connect(), binary.request(Op.GET, "p:1"))
    assert reply.status == Status.NOT_FOUND
    assert done() == {}


def test_a_request_that_comes_behind_ends_the_wait_and_all_later_ones(loader, crowd, connect):
    (proxy,) = crowd(1)
    assert [proxy.ask("set p:1 0 0 1", "x"), proxy.line()] == ["END", "STORED"]
    assert connect().get("p:2") is proxy.get("p:2") is None


@pytest.mark.parametrize("read", ["mg p:1 s", "mg p:1 v N30", "touch p:1 5"])
def test_only_a_read_that_would_lead_to_a_load_waits(loader, connect, done, read):
    connect().ask(read)
    assert done() == {}


def test_a_family_whose_waits_fail_stops_waiting_for_a_while(cache, connect, done, run, ask):
    rules = [{"name": "shop", "keys": ["p:*"], "coalesce": 0.1}]
    cache.reload(rules=rules, families={"absent": ["p:absent:*"]})
    keys = (f"p:absent:{number}" for number in range(100))

    def miss_twice():
        key, wires = next(keys), [connect(), connect()]
        assert [wire.get(key) for wire in wires] == [None, None]
        return done()

    assert wait_until(lambda: miss_twice().get("skip_wait"))
    assert (done()["wait_in_vain"], ask("rules")[0]["not_waiting"]) == (5, ["p:absent:*"])
    assert "Reads of p:absent:* have stopped waiting" in run("rules")
    assert connect().stats("rules")["0:families_not_waiting"] == "1"

    cache.advance(60)
    assert ask("rules")[0]["not_waiting"] == []
    wait_until(lambda: miss_twice()["wait_in_vain"] == 6)
    assert ask("rules")[0]["not_waiting"] == ["p:absent:*"]


@pytest.mark.parametrize("event", ["flush", "reload"])
def test_waiters_are_let_go(loader, crowd, connect, cache, event):
    (reader,) = crowd(1)
    if event == "flush":
        connect().ask("flush_all")
    else:
        cache.reload(rules=[])
    assert values(reader) == {}


def test_a_waiter_that_has_sent_its_last_still_gets_its_answer(loader, crowd, await_waiters):
    (reader,) = crowd(1)
    reader.socket.shutdown(socket.SHUT_WR)
    await_waiters(1)
    loader.set("p:1", "x")
    assert reader.rest() == b"VALUE p:1 0 1\r\nx\r\nEND\r\n"


def test_report_mode_counts_and_nobody_waits(rule, connect, done, run):
    rule(coalesce=LONG, mode="report")
    assert [connect().get("p:1") for _ in range(4)] == [None] * 4
    assert connect().ask("get p:1", "mn") == "END"
    assert done() == {"coalesce": 3}
    assert "would have held 3 reads" in run("rules")


@pytest.mark.parametrize("seconds", [0, 11, "soon"])
def test_the_wait_has_limits(rule, seconds):
    with pytest.raises(ConfigError, match="coalesce"):
        rule(coalesce=seconds)
