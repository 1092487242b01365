"""Every command works on an item whose value is on flash."""

import json

import pytest

from flash.helpers import get_many, noise, put_on_flash
from restart.dialects import DIALECTS, Request
from support import binary, records
from support.binary import Op
from support.process import wait_until
from support.wire import Item

VALUE = noise(0)


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: type(dialect).__name__)
def test_reads_and_writes_keep_the_token_and_the_flags(make_wire, server, wire, dialect):
    def ask(*fields):
        wire.send(dialect.encode(Request(*fields)))
        return dialect.decode(wire, Request(*fields))

    control = make_wire(server)
    control.ask("extstore item_age 1000")
    keys = [b"get", b"cas", b"append", b"add", b"replace", b"delete"]
    for key in keys:
        control.set(key, VALUE, flags=7)
    tokens = {key: control.gets(key).cas for key in keys}
    control.ask("extstore item_age 0")
    wait_until(lambda: control.stat("extstore_objects_used") == len(keys))

    assert ask("get", b"get") == Item(VALUE, 7, tokens[b"get"])
    assert not ask("cas", b"cas", b"new", 0, tokens[b"cas"] + 1)
    assert ask("cas", b"cas", b"new", 0, tokens[b"cas"])
    assert ask("append", b"append", b"!")
    assert not ask("add", b"add", b"new")
    assert ask("replace", b"replace", b"new")
    assert ask("delete", b"delete")
    assert control.stat("extstore_objects_read") == 2
    assert get_many(control, [key.decode() for key in keys]) == {
        **dict.fromkeys(["get", "add"], VALUE),
        **dict.fromkeys(["cas", "replace"], b"new"),
        "append": VALUE + b"!",
    }


@pytest.mark.parametrize("size", [200, 2048, 65536, 900_000])
@pytest.mark.parametrize("added", [b"x", noise(1, 100_000)], ids=["short", "in pages"])
def test_a_value_can_be_added_to_at_either_end(wire, size, added):
    old = noise(size, size) if len(added) > 1 else noise(size, size // 2).hex().encode()
    put_on_flash(wire, {"first": old, "last": old})
    assert wire.get("first") == old
    assert wire.store("prepend", "first", added) == wire.store("append", "last", added) == "STORED"
    assert get_many(wire, ["first", "last"]) == {"first": added + old, "last": old + added}


def test_a_counter_stays_in_memory_and_other_values_are_no_counters(wire):
    wire.set("counter", "41" + " " * 500)
    put_on_flash(wire, {"text": b"forty-one" * 100})
    assert wire.ask("incr counter 1") == "42"
    assert "non-numeric" in wire.ask("incr text 1")


def test_what_needs_no_value_reads_nothing(server, wire):
    put_on_flash(wire, dict.fromkeys(["touched", "stale", "expiring"], VALUE), exptime=100)
    assert wire.ask("touch touched 1000") == "TOUCHED"
    assert wire.ask("md stale I T1000") == "HD"
    assert wire.ask("mg stale s") == f"HD s{len(VALUE)} X W"
    server.advance(200)
    assert wire.get("expiring") is None
    assert (wire.stat("extstore_objects_read"), wire.stat("extstore_objects_used")) == (0, 2)
    wire.send("gat 5 touched\r\n")
    assert wire.items()["touched"].value == VALUE
    assert wire.ask("mg touched t") == "HD t5"


def test_multi_gets_and_pipelines_answer_in_order(make_wire, server, wire):
    values = {
        f"key:{n}": records.product(n) if n % 3 else noise(n, 200 * n + 200) for n in range(300)
    }
    put_on_flash(wire, values)
    wire.set("short", "x")
    keys = [*values, "absent", "short", "key:7"]
    expected = [values.get(key, b"x") for key in keys if key != "absent"]
    assert get_many(wire, keys) == values | {"short": b"x"}
    wire.send("".join(f"mg {key} v q\r\n" for key in keys))
    assert [wire.block(int(wire.line().split()[1])) for _ in expected] == expected
    replies = binary.exchange(make_wire(server), *(binary.request(Op.GETKQ, key) for key in keys))
    assert [reply.value for reply in replies] == expected
    wire.send("get key:1\r\nset key:2 0 0 1\r\n2\r\nget key:2\r\n")
    assert (wire.items()["key:1"].value, wire.line()) == (values["key:1"], "STORED")
    assert wire.items()["key:2"].value == b"2"
    assert wire.stat("flash_buffer_bytes") == 0


def test_patterns_and_flushes_reach_flash(wire):
    put_on_flash(wire, {f"{family}:{n}": noise(n) for family in "ab" for n in range(20)})
    wire.send("delete_matching a:*\r\n")
    wire.lines()
    assert (wire.get("a:1"), wire.get("b:1")) == (None, noise(1))
    assert wire.ask("flush_all") == "OK"
    assert (wire.get("b:1"), wire.stat("extstore_objects_used")) == (None, 0)
    wait_until(lambda: wire.stat("extstore_pages_used") == 0)


def test_max_age_knows_the_same_value_again(make_server, make_wire, path):
    rules = [{"name": "fresh", "keys": ["*"], "max_age": 100}]
    server = make_server(flash={"files": f"{path}:8m", "item_age": 0}, rules=rules)
    wire = make_wire(server)
    put_on_flash(wire, {"same": VALUE, "other": VALUE})
    server.advance(60)
    wire.set("same", VALUE)
    wire.set("other", noise(1))
    server.advance(60)
    assert get_many(wire, ["same", "other"]) == {"other": noise(1)}


def test_memcacheds_tuning_commands(wire):
    for command in ("item_size 4096", "recache_rate 1", "max_frag 0.5", "free_memchunks 1 2"):
        assert wire.ask(f"extstore {command}") == "OK"
    for command in ("", "item_size", "item_size many", "colour 1"):
        assert wire.ask(f"extstore {command}") == "ERROR"
    settings = wire.stats("settings")
    assert (settings["ext_item_size"], settings["ext_recache_rate"]) == ("4096", "1")


def test_peek_gives_the_same_checksum_as_for_the_value_in_memory(make_server, make_wire, wire):
    def peek(wire, key):
        item = json.loads(wire.ask(f"peek {key}").removeprefix("PEEK "))["item"]
        return item["size"], item["checksum"]

    values = put_on_flash(wire, {"noise": VALUE, "text": b"text " * 50_000})
    other = make_wire(make_server())
    for key, value in values.items():
        other.set(key, value)
        assert peek(wire, key) == peek(other, key)
    assert wire.stat("extstore_objects_read") == 0
