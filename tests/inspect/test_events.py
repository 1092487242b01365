"""What an event holds, who it names, and that every protocol yields the same ones."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import msgspec
import pytest

from memglass import StoreEvent
from memglass.testing import RecordingServer
from support import binary
from support.binary import Op


def test_every_field(cache, wire_of, ask):
    admin, cron = wire_of("admin"), wire_of("cron")
    admin.set("k", "before", flags=5, exptime=100)
    old = cron.gets("k")
    cache.advance(40)
    cron.store("replace", "k", "after!!", flags=5, exptime=300)

    first, second = ask("explain", "k")["history"]

    assert second == {
        "seq": second["seq"],
        "time": pytest.approx(time.time() + 40, abs=5),
        "op": "replace",
        "key": "k",
        "outcome": "stored",
        "reason": None,
        "writer": "cron",
        "address": "{}:{}".format(*cron.socket.getsockname()),
        "flags": 5,
        "ttl": 300,
        "size": 7,
        "cas": cron.gets("k").cas,
        "previous": {
            "writer": "admin",
            "flags": 5,
            "ttl": pytest.approx(60, abs=5),
            "size": 6,
            "cas": old.cas,
            "age": pytest.approx(40, abs=5),
        },
        "findings": [],
    }
    assert first["seq"] < second["seq"]
    assert first["previous"] is None
    assert cache.events == msgspec.convert([first, second], list[StoreEvent])


@pytest.mark.parametrize(
    ("lines", "op", "outcome"),
    [
        (["add k 0 0 1", "x"], "add", "not_stored"),
        (["cas k 0 0 1 0", "x"], "cas", "exists"),
        (["cas absent 0 0 1 1", "x"], "cas", "not_found"),
        (["delete absent"], "delete", "not_found"),
        (["touch absent 5"], "touch", "not_found"),
        (["incr k 1"], "incr", "non_numeric"),
        (["set k 0 0 2000", "x" * 2000], "set", "too_large"),
        (["set k 0 0 1", "xyz"], "set", "bad_length"),
        (["set k flags 0 1", "x"], "set", "malformed"),
        (["touch k x"], "touch", "malformed"),
        (["mg k Tx"], "touch", "malformed"),
        (["mg k Nx"], "add", "malformed"),
        (["md k I Tx"], "invalidate", "malformed"),
        (["ma k MD Dx"], "decr", "malformed"),
        (["ms k 1 MR Tx", "x"], "replace", "malformed"),
        (["ms k 1 Cx", "x"], "cas", "malformed"),
        (["flush_all"], "flush_all", "forbidden"),
        (["gat 5 k"], "touch", "touched"),
        (["mg k T5"], "touch", "touched"),
        (["mg absent N5"], "add", "stored"),
        (["md k I"], "invalidate", "stored"),
    ],
)
@pytest.mark.memglass(max_item_size="1k", allow_flush=False)
def test_every_attempt_is_an_event(cache, wire, lines, op, outcome):
    wire.set("k", "text")
    cache.clear_events()
    wire.ask(*lines)
    assert [(e.op, e.outcome, e.writer) for e in cache.events] == [(op, outcome, "admin")]


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("ms a2V5 1 b Tx\r\nx", "key"),
        ("ms a2V5 x b", "key"),
        ("mg a2V5 Tx b", "key"),
        ("md a2V5 b z", "key"),
        ("ma a2V5 b Dx", "key"),
        ("md not-base64 b", "not-base64"),
        (f"md {'a2V5' * 100} b", "key" * 83),
    ],
    ids=lambda text: text[:14],
)
def test_a_refused_request_is_filed_under_its_decoded_key(cache, wire, line, key):
    assert wire.ask(line).startswith("CLIENT_ERROR")
    assert [(event.key, event.outcome) for event in cache.events] == [(key, "malformed")]


@pytest.mark.memglass(memory="2m", evictions=False)
def test_a_write_that_finds_no_memory(cache, wire):
    refused = next(n for n in range(99) if wire.store("set", f"k{n}", bytes(99_000)) != "STORED")
    assert [event.outcome for event in cache.events_of(f"k{refused}")] == ["no_memory"]


def test_reads_are_not_events(cache, wire):
    wire.set("k", "x")
    assert wire.get("k") == b"x"
    assert wire.get("absent") is None
    assert wire.ask("mg k s") == "HD s1"
    assert len(cache.events) == 1


def test_an_expiry_names_the_item_that_left(cache, wire):
    wire.set("k", "abc", exptime=10)
    cache.advance(11)
    event = cache.events[-1]
    assert (event.op, event.writer, event.address) == ("expire", None, None)
    assert (event.previous.writer, event.previous.size) == ("admin", 3)


@pytest.mark.memglass(memory="4m")
def test_every_eviction_is_an_event(cache, wire, evict):
    wire.set("k", "x")
    evict("k")
    assert sum(event.op == "evict" for event in cache.events) == wire.stat("evictions") > 0


def test_a_delayed_flush_is_scheduled_and_then_fires(cache, wire):
    wire.ask("flush_all 30")
    cache.advance(31)
    assert [(event.key, event.outcome, event.writer) for event in cache.events] == [
        (None, "scheduled", "admin"),
        (None, "flushed", "admin"),
    ]


def test_one_keys_events_are_in_true_order(cache, wire_of):
    def write(writer):
        wire = wire_of(writer)
        for _ in range(20):
            assert wire.ask(*["append k 0 0 1 noreply", "x"] * 25, "mn") == "MN"

    wire_of("admin").set("k", "")
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, ["admin", "cron", "web1", "web2"]))

    events = cache.events
    assert [event.previous.size for event in events[1:]] == list(range(2000))
    for earlier, later in pairwise(events):
        assert earlier.seq < later.seq
        assert (earlier.cas, earlier.writer) == (later.previous.cas, later.previous.writer)


def test_values_are_left_out(cache, wire, run):
    wire.set("k", "secret")
    assert cache.events[0].value is None
    assert "secret" not in run("explain", "k", "--json")


@pytest.mark.memglass(audit={"value_bytes": 4})
def test_value_bytes_shows_the_start_of_a_value(cache, wire, run):
    wire.set("k", b"a\x1b\xffbcdef")
    assert cache.events[0].value == "a%1B%FFb"
    assert '"a%1B%FFb"..., 8 B' in run("explain", "k")


class TestWriter:
    @pytest.fixture
    def name_given(self, cleanup, make_wire):
        def write(*preamble, **settings):
            server = cleanup.enter_context(RecordingServer(**settings))
            wire = make_wire(server)
            if preamble:
                assert wire.ask(*preamble) == "STORED"
            wire.set("k", "x")
            (event,) = server.events
            return event.writer, event.address, wire.socket.getsockname()

        return write

    def test_is_the_peers_address(self, name_given):
        writer, address, (host, port) = name_given()
        assert (writer, address) == ("127.0.0.1", f"{host}:{port}")

    def test_is_the_uid_on_a_unix_socket(self, name_given, tmp_path):
        writer, address, _ = name_given(socket=str(tmp_path / "s"))
        assert (writer, address) == (f"uid:{os.getuid()}", f"pid:{os.getpid()}")

    def test_is_the_listeners_tag(self, name_given):
        assert name_given(listen=["tag[cron]:127.0.0.1:0"])[0] == "cron"

    def test_is_the_user_before_all_else(self, name_given, tmp_path):
        users = tmp_path / "users"
        users.write_text("billing:hunter2\n")
        login = ["set login 0 0 15", "billing hunter2"]
        writer, _, _ = name_given(*login, listen=["tag[cron]:127.0.0.1:0"], auth_file=str(users))
        assert writer == "billing"


def packet(op, value, **header):
    return binary.store(op, "k", value, flags=3, exptime=60, **header)


# One story, a step to a row: in text, in meta and in binary.
STORY = [
    ("replace k 3 60 1\r\n1", "ms k 1 F3 T60 MR\r\n1", packet(Op.REPLACE, "1")),
    ("add k 3 60 1\r\n1", "ms k 1 F3 T60 ME\r\n1", packet(Op.ADD, "1")),
    ("add k 3 60 1\r\n2", "ms k 1 F3 T60 ME\r\n2", packet(Op.ADD, "2")),
    ("set k 3 60 2\r\n10", "ms k 2 F3 T60\r\n10", packet(Op.SET, "10")),
    ("replace k 3 60 2\r\n20", "ms k 2 F3 T60 MR\r\n20", packet(Op.REPLACE, "20")),
    ("cas k 3 60 1 999999\r\n3", "ms k 1 F3 T60 C999999\r\n3", packet(Op.SET, "3", cas=999999)),
    ("append k 0 0 1\r\n0", "ms k 1 MA\r\n0", binary.request(Op.APPEND, "k", "0")),
    ("prepend k 0 0 1\r\n1", "ms k 1 MP\r\n1", binary.request(Op.PREPEND, "k", "1")),
    ("incr k 5", "ma k D5", binary.arithmetic(Op.INCREMENT, "k", 5)),
    ("decr k 999", "ma k MD D999", binary.arithmetic(Op.DECREMENT, "k", 999)),
    ("touch k 90", "mg k T90", binary.timed(Op.TOUCH, "k", 90)),
    ("delete k", "md k", binary.request(Op.DELETE, "k")),
    ("delete k", "md k", binary.request(Op.DELETE, "k")),
    ("incr k 1", "ma k", binary.arithmetic(Op.INCREMENT, "k")),
    ("flush_all", "flush_all", binary.request(Op.FLUSH)),
]


def test_all_three_protocols_are_audited_alike(make_wire):
    def audit(play, column):
        with RecordingServer() as server:
            wire = make_wire(server)
            for step in STORY:
                play(wire, step[column])
            return [
                (
                    *(e.op, e.outcome, e.reason, e.key, e.writer, e.flags, e.size, e.findings),
                    e.ttl and round(e.ttl, -1),
                    e.previous and (e.previous.size, e.previous.flags),
                )
                for e in server.events
            ]

    text = audit(lambda wire, line: wire.ask(line), 0)

    assert [event[:3] for event in text] == [
        ("replace", "not_stored", "unknown"),
        ("add", "stored", None),
        ("add", "not_stored", None),
        ("set", "stored", None),
        ("replace", "stored", None),
        ("cas", "exists", None),
        ("append", "stored", None),
        ("prepend", "stored", None),
        ("incr", "stored", None),
        ("decr", "stored", None),
        ("touch", "touched", None),
        ("delete", "deleted", None),
        ("delete", "not_found", "deleted"),
        ("incr", "not_found", "deleted"),
        ("flush_all", "flushed", None),
    ]
    assert audit(lambda wire, line: wire.ask(line), 1) == text
    assert audit(binary.ask, 2) == text


def test_a_meta_read_counts_as_a_read(cache, wire_of):
    first, second = wire_of("web1"), wire_of("web2")
    first.set("k", "1")
    assert second.ask("mg k v") == "VA 1"
    second.line()
    first.set("k", "2")
    assert second.ask("ms k 1", "3") == "HD"
    assert cache.findings == ["lost_update"]
