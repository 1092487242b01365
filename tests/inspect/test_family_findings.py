"""The findings that hold for a whole family, for as long as its traffic shows them."""

import pytest

# Or what is evicted would depend on how far the compressor had come.
pytestmark = pytest.mark.memglass(memory="8m", compression=False)


def store_exports(wire, numbers, size=40_000, exptime=0):
    for number in numbers:
        wire.set(f"export:{number}", bytes(size), exptime=exptime)


def serve(wire, keys):
    """Look-aside reads of keys that are all different, a few hundred at a time."""
    keys = list(keys)
    for start in range(0, len(keys), 250):
        batch = keys[start : start + 250]
        wire.send(f"get {' '.join(batch)}\r\n")
        if not wire.items():
            wire.send("".join(f"set {key} 0 0 4 noreply\r\n1234\r\n" for key in batch))
    assert wire.ask("mn") == "MN"


def stamped(count):
    return (f"page:home:{1_800_000_000_000 + number}" for number in range(count))


def test_exports_that_nobody_reads_fill_the_cache(wire, ask, run):
    store_exports(wire, range(400))

    (group,) = ask("doctor")
    assert (group["finding"], group["pattern"]) == ("never_read", "export:*")
    assert group["count"] == pytest.approx(wire.stat("evictions"), rel=0.1)
    assert group["family"]["memory_share"] > 0.75
    assert "of the memory limit, and have had 0 hits" in " ".join(run("doctor").split())
    assert wire.stat("findings_never_read") == 1


def test_never_read_clears_once_they_are_read(wire, diagnosis):
    store_exports(wire, range(1000))
    assert diagnosis()

    assert sum(bool(wire.get(f"export:{number}")) for number in range(1000)) > 50

    assert diagnosis() == []


def test_never_read_clears_once_they_are_gone(cache, wire, diagnosis):
    store_exports(wire, range(400))
    assert diagnosis()
    for number in range(400):
        wire.ask(f"delete export:{number}")
    assert diagnosis() == []


def test_exports_that_expire_unread(cache, wire, diagnosis):
    store_exports(wire, range(50), exptime=60)
    store_exports(wire, range(50, 100), exptime=600)
    assert diagnosis() == []

    cache.advance(61)

    assert diagnosis() == [("never_read", "export:*", 50)]


def test_a_small_unread_family_wastes_too_little(cache, wire, diagnosis):
    store_exports(wire, range(200), size=100, exptime=60)
    store_exports(wire, range(200, 400), size=100)
    cache.advance(61)
    assert diagnosis() == []


def test_a_family_with_a_long_unread_tail_is_still_read(wire, diagnosis):
    for number in range(600):
        store_exports(wire, [number])
        assert number % 4 or wire.get(f"export:{number}")
    assert wire.stat("evicted_unfetched") > 100
    assert diagnosis() == []


def test_a_time_in_the_key_makes_every_read_miss(wire, ask, run):
    serve(wire, stamped(6000))

    (group,) = ask("doctor")
    assert (group["finding"], group["pattern"]) == ("never_hit", "page:home:*")
    assert 2000 <= group["count"] <= 6000
    assert "Take out of the key whatever differs" in run("doctor")


def test_djangos_get_or_set_reads_back_each_fill(wire, diagnosis, ask):
    for key in stamped(4000):
        assert wire.get(key) is None
        assert wire.store("add", key, "page") == "STORED"
        assert wire.get(key)
    assert [group[:2] for group in diagnosis()] == [("never_hit", "page:home:*")]
    assert {(family["hits"], family["writes_read"]) for family in ask("keys")} == {(0, 0)}
    assert ask("size")["miss_ratio"] == 1

    assert wire.get(key)
    assert (ask("keys")[0]["hits"], ask("keys")[0]["writes_read"]) == (1, 1)


USES = {
    "incr": lambda wire, key: wire.ask(f"incr {key} 1"),
    "touch": lambda wire, key: wire.ask(f"touch {key} 0"),
    "replace": lambda wire, key: wire.store("replace", key, "2"),
    "cas": lambda wire, key: wire.store("cas", key, "2", cas=1),
    "add": lambda wire, key: wire.store("add", key, "2"),
}


@pytest.mark.parametrize("use", USES)
def test_a_request_that_needs_the_item_is_as_good_as_a_hit(use, wire, diagnosis):
    for key in stamped(3000):
        serve(wire, [key])
        USES[use](wire, key)
    assert diagnosis() == []


def test_the_delete_that_ends_a_lock_is_a_use(cache, wire, diagnosis):
    def take_locks(numbers, exptime):
        for number in numbers:
            wire.send(f"add busy:{number:0240} 0 {exptime} 200 noreply\r\n{'x' * 200}\r\n")
        assert wire.ask("mn") == "MN"

    take_locks(range(3000), 0)
    take_locks(range(3000, 3030), 60)
    assert diagnosis() == []
    for number in range(100):
        assert wire.ask(f"delete busy:{number:0240}") == "DELETED"
    cache.advance(61)
    assert diagnosis() == []


def test_never_hit_needs_thousands_of_fills(wire, diagnosis):
    serve(wire, stamped(1500))
    assert diagnosis() == []


def test_never_hit_clears_once_there_are_hits(wire, diagnosis):
    serve(wire, stamped(6000))
    assert diagnosis()
    serve(wire, stamped(500))
    assert diagnosis() == []


def test_never_hit_clears_once_the_keys_are_no_longer_asked_for(cache, wire, diagnosis):
    serve(wire, stamped(6000))
    assert diagnosis()
    cache.advance(601)
    assert diagnosis() == []


def test_misses_that_nobody_fills_are_a_lookup_in_a_list(wire, diagnosis):
    wire.send(f"get {' '.join(f'banned:{number}' for number in range(5000))}\r\n")
    assert not wire.items()
    assert diagnosis() == []


def test_stats_reset_clears_them(wire, diagnosis):
    store_exports(wire, range(400))
    assert diagnosis()
    assert wire.ask("stats reset") == "RESET"
    assert (diagnosis(), wire.stat("findings_never_read")) == ([], 0)


@pytest.mark.memglass(memory="8m", compression=False, doctor={"expected": ["never_read:export:*"]})
def test_they_can_be_expected(wire, diagnosis):
    store_exports(wire, range(400))
    assert (diagnosis(), wire.stat("findings_never_read")) == ([], 0)
