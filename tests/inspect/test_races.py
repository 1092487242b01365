"""A write that was built on a read, after another connection has changed the key."""

import json
import pickle
import time

import pytest

from support import binary
from support.binary import Op

KEY = "product:7"


@pytest.fixture
def slow(wire_of):
    return wire_of("web1")


@pytest.fixture
def other(wire_of):
    """Another process of the same host, and so the same writer."""
    return wire_of("web1")


@pytest.mark.parametrize("fill", ["set", "add"])
def test_a_slow_fill_lands_after_the_invalidation(client_of, diagnosis, fill):
    page, editor = client_of("web1"), client_of("web1")
    assert page.get(KEY) is None
    editor.delete(KEY)

    assert getattr(page, fill)(KEY, b"the old price")

    assert diagnosis() == [("stale_fill", "product:*", 1)]


@pytest.mark.parametrize("fill", ["set", "replace"])
def test_a_slow_fill_overwrites_the_new_value(client_of, diagnosis, fill):
    page, editor = client_of("web1"), client_of("web1")
    assert page.get_multi([KEY, "product:8"]) == {}
    editor.set(KEY, b"the new price")

    assert getattr(page, fill)(KEY, b"the old price")

    assert diagnosis() == [("stale_fill", "product:*", 1)]


@pytest.mark.parametrize("invalidate", ["md {} I", "md {}", "ms {} 1 T-1\r\nx"])
@pytest.mark.parametrize("miss", ["mg {} v", "mg {} v N30"])
def test_a_slow_fill_in_the_meta_protocol(slow, other, diagnosis, miss, invalidate):
    slow.send(f"{miss.format(KEY)}\r\nmn\r\n")
    while slow.line() != "MN":
        pass
    other.ask(invalidate.format(KEY))

    assert slow.ask(f"ms {KEY} 3", "old") == "HD"

    assert diagnosis() == [("stale_fill", "product:*", 1)]


def test_each_of_several_slow_fills_is_stale(wire_of, other, diagnosis):
    pages = [wire_of("web1") for _ in range(3)]
    for page in pages:
        assert page.get(KEY) is None
        other.ask(f"delete {KEY}")
    assert other.get(KEY) is None
    other.set(KEY, "fresh")

    for number, page in enumerate(pages):
        page.set(KEY, f"old {number}")

    assert diagnosis() == [("stale_fill", "product:*", 3)]


def test_a_fresh_fill_over_a_stale_one_is_not_blamed(cache, slow, other):
    assert slow.get(KEY) is None
    other.ask(f"delete {KEY}")
    assert other.get(KEY) is None

    slow.set(KEY, "old")
    other.set(KEY, "fresh")

    assert [event.findings for event in cache.events[-2:]] == [("stale_fill",), ()]


def test_the_new_value_has_expired_when_the_slow_fill_lands(cache, slow, other, diagnosis):
    assert slow.get(KEY) is None
    other.set(KEY, "new", exptime=1)
    cache.advance(2)
    slow.set(KEY, "old")
    assert diagnosis() == [("stale_fill", "product:*", 1)]


def test_the_editor_stores_what_a_fresh_fill_had_stored(slow, other, wire_of, diagnosis):
    assert slow.get(KEY) is other.get(KEY) is None
    other.set(KEY, "new")
    wire_of("web1").set(KEY, "new")
    slow.set(KEY, "old")
    assert diagnosis() == [("stale_fill", "product:*", 1)]


def test_a_miss_among_a_thousand_is_remembered(slow, other, diagnosis):
    slow.send(f"get {' '.join(f'product:{number}' for number in range(1000))}\r\n")
    assert not slow.items()
    other.ask("delete product:0")
    slow.set("product:0", "old")
    assert diagnosis() == [("stale_fill", "product:*", 1)]


def test_an_update_is_lost_across_a_whole_page(client_of, diagnosis):
    page, other = client_of("web1"), client_of("web1")
    rows = [f"row:{number}" for number in range(120)]
    other.set_multi(dict.fromkeys([*rows, "cart:7"], b"tea"))
    cart = page.get("cart:7")
    other.set("cart:7", other.get("cart:7") + b",jam")
    for row in rows[:100]:
        assert page.get(row)
        assert page.get(f"absent:{row}") is None
    assert len(page.get_multi(rows)) == len(rows)

    page.set("cart:7", cart + b",milk")

    assert diagnosis() == [("lost_update", "cart:*", 1)]


def test_an_update_that_was_read_in_a_multi_get_is_lost(client_of, diagnosis):
    page, other = client_of("web1"), client_of("web1")
    keys = ["cart:7", *(f"row:{number}" for number in range(200))]
    other.set_multi(dict.fromkeys(keys, b"tea"))
    cart = page.get_multi(keys)["cart:7"]
    other.append("cart:7", b",jam")

    page.set("cart:7", cart + b",milk")

    assert diagnosis() == [("lost_update", "cart:*", 1)]


def test_a_request_in_flight_undoes_a_logout(slow, other, diagnosis, run):
    other.set("session:7", "user=7")
    login = slow.get("session:7")
    other.ask("delete session:7")

    slow.set("session:7", login)

    assert diagnosis() == [("lost_update", "session:*", 1)]
    assert "another connection deleted" in " ".join(run("doctor").split())


def test_an_update_is_lost_to_an_item_with_its_own_token(slow, other, diagnosis):
    assert other.ask("ms cart:7 3 E5", "tea") == "HD"
    slow.get("cart:7")
    assert other.ask("ms cart:7 3 E5", "jam") == "HD"
    slow.set("cart:7", "tea,milk")
    assert diagnosis() == [("lost_update", "cart:*", 1)]


@pytest.mark.parametrize("encode", [json.dumps, pickle.dumps])
def test_a_throttle_that_keeps_a_list_of_times_loses_one(slow, other, diagnosis, encode):
    start = time.time()
    other.set("throttle:7", encode([start]))
    assert slow.get("throttle:7") == other.get("throttle:7")
    other.set("throttle:7", encode([start + 0.25, start]))
    slow.set("throttle:7", encode([start + 0.5, start]))
    assert diagnosis() == [("lost_update", "throttle:*", 1)]


@pytest.mark.parametrize("fill", ["set", "add"])
def test_a_stampede_is_counted(cache, wire_of, ask, run, fill):
    crowd = [wire_of("web1") for _ in range(25)]
    for pages in (crowd, crowd[:12], crowd[:3]):
        assert not any(page.get("home") for page in pages)
        for number, page in enumerate(pages):
            page.store(fill, "home", f"rendered by {number}", exptime=60)
        cache.advance(61)

    (group,) = ask("doctor")
    assert (group["finding"], group["count"], group["connections"]) == ("stampede", 37, 25)
    assert "home  37 fills, by up to 25 at once" in run("doctor")


def test_a_stampede_in_the_binary_protocol(wire_of, diagnosis):
    crowd = [wire_of("web1") for _ in range(10)]
    for page in crowd:
        assert binary.ask(page, binary.request(Op.GET, "home")).status != binary.Status.OK
    for page in crowd:
        assert binary.ask(page, binary.store(Op.SET, "home", "x")).status == binary.Status.OK
    assert diagnosis() == [("stampede", "home", 10)]
