"""The binary protocol. `wire` speaks it, and `text` looks at the same cache from the side."""

import struct

import pytest

from support.binary import (
    HEADER,
    Op,
    Status,
    arithmetic,
    ask,
    exchange,
    read,
    request,
    store,
    timed,
)

WRONG_CAS = 2**63
TOO_LARGE = bytes(2_000_000)
MESSAGES = {
    Status.NOT_FOUND: b"Not found",
    Status.EXISTS: b"Data exists for key.",
    Status.TOO_LARGE: b"Too large.",
    Status.INVALID: b"Invalid arguments",
    Status.NOT_STORED: b"Not stored.",
    Status.NON_NUMERIC: b"Non-numeric server-side value for incr or decr",
    Status.UNKNOWN_COMMAND: b"Unknown command",
}


@pytest.fixture
def text(server, make_wire):
    """Starts with `k`, a number with flags and a TTL, and `word`."""
    text = make_wire(server)
    text.set("k", "41", flags=7, exptime=100)
    text.set("word", "hello")
    return text


def cases(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table.keys())


def quiet(packet):
    return packet[:1] + bytes([Op[Op(packet[1]).name + "Q"]]) + packet[2:]


# Each with what `mg k v f t` shows afterwards.
SUCCESSES = {
    "set": (store(Op.SET, "k", "new", flags=2**32 - 1), "VA 3 f4294967295 t-1|new"),
    "replace": (store(Op.REPLACE, "k", "new", flags=1, exptime=500), "VA 3 f1 t500|new"),
    "append": (request(Op.APPEND, "k", "0"), "VA 3 f7 t100|410"),
    "prepend": (request(Op.PREPEND, "k", "0"), "VA 3 f7 t100|041"),
    "increment": (arithmetic(Op.INCREMENT, "k", 2, exptime=500), "VA 2 f7 t100|43"),
    "decrement": (arithmetic(Op.DECREMENT, "k", 2), "VA 2 f7 t100|39"),
    "delete": (request(Op.DELETE, "k"), "EN"),
    "flush": (request(Op.FLUSH), "EN"),
}
FAILURES = {
    "add on a hit": (store(Op.ADD, "k", "a"), Status.EXISTS),
    "replace on a miss": (store(Op.REPLACE, "none", "a"), Status.NOT_FOUND),
    "append on a miss": (request(Op.APPEND, "none", "a"), Status.NOT_STORED),
    "prepend on a miss": (request(Op.PREPEND, "none", "a"), Status.NOT_STORED),
    "delete on a miss": (request(Op.DELETE, "none"), Status.NOT_FOUND),
    "increment on a miss": (arithmetic(Op.INCREMENT, "none"), Status.NOT_FOUND),
    "decrement of a word": (arithmetic(Op.DECREMENT, "word"), Status.NON_NUMERIC),
    "set with CAS on a miss": (store(Op.SET, "none", "a", cas=1), Status.NOT_FOUND),
    "add with CAS on a miss": (store(Op.ADD, "none", "a", cas=1), Status.NOT_FOUND),
    "set with a wrong CAS": (store(Op.SET, "k", "a", cas=WRONG_CAS), Status.EXISTS),
    "replace with a wrong CAS": (store(Op.REPLACE, "k", "a", cas=WRONG_CAS), Status.EXISTS),
    "append with a wrong CAS": (request(Op.APPEND, "k", "a", cas=WRONG_CAS), Status.EXISTS),
    "delete with a wrong CAS": (request(Op.DELETE, "k", cas=WRONG_CAS), Status.EXISTS),
    "increment with a wrong CAS": (arithmetic(Op.INCREMENT, "k", cas=WRONG_CAS), Status.EXISTS),
    "replace that is too large": (store(Op.REPLACE, "k", TOO_LARGE), Status.TOO_LARGE),
    "append that is too large": (request(Op.APPEND, "k", TOO_LARGE), Status.TOO_LARGE),
}


def show(text):
    line = text.ask("mg k v f t")
    return line if line == "EN" else f"{line}|{text.line()}"


@cases(("packet", "item"), SUCCESSES)
def test_a_success_returns_the_new_cas_token(wire, text, packet, item):
    old = text.gets("k")
    reply = ask(wire, packet)

    assert (reply.op, reply.status, reply.extras, reply.key) == (packet[1], Status.OK, b"", b"")
    assert show(text) == item
    assert reply.cas == (0 if item == "EN" else text.gets("k").cas) != old.cas


@cases(("packet", "item"), SUCCESSES)
def test_a_quiet_success_is_silent(wire, text, packet, item):
    assert exchange(wire, quiet(packet)) == []
    assert show(text) == item


@pytest.mark.parametrize("form", [bytes, quiet], ids=["loud", "quiet"])
@cases(("packet", "status"), FAILURES)
def test_a_failure_is_always_sent_and_changes_nothing(wire, text, form, packet, status):
    old = text.gets("k")
    [reply] = exchange(wire, form(packet))

    assert reply == (form(packet)[1], status, b"", b"", MESSAGES[status], 0, 0)
    assert (text.gets("k"), text.get("none")) == (old, None)


@pytest.mark.parametrize("op", [Op.SET, Op.ADD, Op.REPLACE])
def test_any_store_with_the_right_cas_token_overwrites(wire, text, op):
    assert ask(wire, store(op, "k", "new", cas=text.gets("k").cas)).status == Status.OK
    assert text.get("k") == b"new"


FETCHES = [Op.GET, Op.GETQ, Op.GETK, Op.GETKQ, Op.GAT, Op.GATQ, Op.GATK, Op.GATKQ, Op.TOUCH]


def fetch(op, key):
    return request(op, key, opaque=9) if "GET" in op.name else timed(op, key, 500, opaque=9)


@pytest.mark.parametrize("op", FETCHES, ids=lambda op: op.name)
def test_a_hit(wire, text, op):
    cas = text.gets("k").cas
    key, value = b"k" if "K" in op.name else b"", b"" if op == Op.TOUCH else b"41"

    assert exchange(wire, fetch(op, "k")) == [(op, Status.OK, b"\0\0\0\7", key, value, 9, cas)]
    assert text.ask("mg k t") == ("HD t100" if "GET" in op.name else "HD t500")


@pytest.mark.parametrize("op", FETCHES, ids=lambda op: op.name)
def test_a_miss(wire, op):
    key, value = (b"none", b"") if "K" in op.name else (b"", b"Not found")
    replies = [] if "Q" in op.name else [(op, Status.NOT_FOUND, b"", key, value, 9, 0)]

    assert exchange(wire, fetch(op, "none")) == replies


def test_increment_creates_the_initial_value_with_no_delta(wire, text):
    packet = arithmetic(Op.INCREMENT, "new", 3, initial=5, exptime=500)

    assert [reply.value for reply in exchange(wire, packet, packet)] == [
        struct.pack(">Q", 5),
        struct.pack(">Q", 8),
    ]
    assert text.ask("mg new t") == "HD t500"


def test_the_expiry_is_unsigned(wire, text):
    assert ask(wire, store(Op.SET, "k", "new", exptime=0xFFFF_FFFF)).status == Status.OK
    assert text.get("k") == b"new"


def test_a_set_that_is_too_large_removes_the_old_value(wire, text):
    assert [reply.status for reply in exchange(wire, store(Op.SET, "k", TOO_LARGE))] == [
        Status.TOO_LARGE
    ]
    assert text.get("k") is None


def test_a_cas_that_is_too_large_leaves_it(wire, text):
    assert ask(wire, store(Op.SET, "k", TOO_LARGE, cas=WRONG_CAS)).status == Status.TOO_LARGE
    assert text.get("k") == b"41"


def test_a_key_may_hold_any_bytes(wire):
    key = b"a b\r\n\0" + b"\xff" * 244
    [reply] = exchange(wire, store(Op.SETQ, key, "a"), request(Op.GETK, key))
    assert (reply.key, reply.value) == (key, b"a")


def test_a_delayed_flush(server, wire, text):
    assert ask(wire, timed(Op.FLUSH, "", 10)).status == Status.OK
    server.advance(8)
    assert text.get("k") == b"41"
    server.advance(2.1)
    assert text.get("k") is None


def test_a_forbidden_flush(make_server, make_wire):
    reply = ask(make_wire(make_server(allow_flush=False)), request(Op.FLUSH))
    assert (reply.status, reply.value) == (Status.AUTH_ERROR, b"Auth failure.")


def test_version(wire):
    assert ask(wire, request(Op.VERSION, opaque=2**32 - 1)) == (
        (Op.VERSION, Status.OK, b"", b"", b"1.6.45", 2**32 - 1, 0)
    )


@pytest.mark.parametrize(("op", "answered"), [(Op.QUIT, True), (Op.QUITQ, False)])
def test_quit(wire, op, answered):
    wire.send(request(Op.NOOP) + request(op) + request(Op.NOOP))

    assert read(wire).op == Op.NOOP
    if answered:
        assert read(wire)[:2] == (op, Status.OK)
    assert wire.rest() == b""


@pytest.mark.parametrize("group", ["", "settings", "items", "slabs"])
def test_stat_sends_a_packet_for_each_field_and_then_an_empty_one(wire, text, group):
    *fields, end = exchange(wire, request(Op.STAT, group, opaque=9))

    assert [field.key.decode() for field in fields] == list(text.stats(group))
    assert {(field.status, field.opaque) for field in fields} == {(Status.OK, 9)}
    assert end == (Op.STAT, Status.OK, b"", b"", b"", 9, 0)


def test_stat_reset(wire, text):
    assert exchange(wire, request(Op.STAT, "reset")) == [(Op.STAT, Status.OK, b"", b"", b"", 0, 0)]
    assert text.stat("cmd_set") == 0


def test_stat_of_an_unknown_group(wire):
    assert ask(wire, request(Op.STAT, "bogus")).status == Status.NOT_FOUND


@cases(
    "packet",
    {
        "unassigned": request(0x7F),
        "with a key and a value": request(0x7F, "key", "value", extras=b"1234"),
        "verbosity": request(Op.VERBOSITY, extras=bytes(4)),
        "SASL without users": request(Op.SASL_LIST),
    },
)
def test_an_unknown_opcode_keeps_the_connection(wire, packet):
    [reply] = exchange(wire, packet)
    assert (reply.status, reply.value) == (Status.UNKNOWN_COMMAND, b"Unknown command")


@cases(
    ("packet", "status"),
    {
        "set without extras": (request(Op.SET, "k", "a"), Status.INVALID),
        "get with extras": (request(Op.GET, "k", extras=bytes(4)), Status.INVALID),
        "get with a value": (request(Op.GET, "k", "a"), Status.INVALID),
        "no key": (request(Op.GET), Status.INVALID),
        "long key": (request(Op.GET, "k" * 251), Status.INVALID),
        "body shorter than its key": (
            HEADER.pack(0x80, Op.GET, 5, 0, 0, 0, 2, 0, 0) + b"hello",
            Status.UNKNOWN_COMMAND,
        ),
    },
)
def test_a_malformed_packet_is_answered_and_ends_the_connection(wire, packet, status):
    reply = ask(wire, packet)

    assert (reply.status, reply.value) == (status, MESSAGES[status])
    assert wire.rest() == b""


def test_a_wrong_magic_byte_ends_the_connection(wire):
    assert exchange(wire) == []
    wire.send(b"\x81" + request(Op.NOOP)[1:])
    assert wire.rest() == b""


def test_the_data_type_is_ignored(wire):
    assert ask(wire, HEADER.pack(0x80, Op.NOOP, 0, 0, 1, 0, 0, 0, 0)).status == Status.OK
