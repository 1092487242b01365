"""`memglass keys`: what fills the cache, and why reads miss."""

import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from memglass.metric_families import exposition
from memglass.views import units
from support import binary
from support.process import wait_until
from support.records import product

NAMED = {"carts": ["cart:*", "basket:*"], "pages": ["page:*"]}
named = pytest.mark.memglass(families=NAMED)


@pytest.fixture
def families(ask):
    return lambda: {row["name"] or row["pattern"]: row for row in ask("keys")}


def fill(wire, keys, size=1):
    wire.send(b"".join(b"ms %b %d q\r\n%b\r\n" % (key.encode(), size, bytes(size)) for key in keys))
    assert wire.ask("mn") == "MN"


def test_an_empty_cache(run):
    assert run("keys") == "The cache is empty, and nothing has been read.\n"
    assert run("keys", "--json") == "[]\n"


def test_it_finds_the_unread_exports_that_fill_the_memory(wire, wire_of, families, run):
    web = wire_of("web1")
    fill(web, (f":1:product:{n}:html" for n in range(500)), 200)
    fill(wire_of("cron"), (f":1:export:{n}" for n in range(100)), 100_000)
    assert families()[":1:export:*"]["writers"] == {"cron": 100}
    for number in range(600):
        web.get(f":1:product:{number}:html")

    rows = families()

    assert list(rows) == [":1:export:*", ":1:product:*:html"]
    exports, products = rows.values()
    assert (exports["items"], products["items"]) == (100, 500)
    assert exports["bytes"] + products["bytes"] == wire.stat("bytes")
    assert (products["hits"], products["misses"], products["bytes_sent"]) == (500, 100, 100_000)
    output = run("keys", env={"COLUMNS": "80"})
    assert max(map(len, output.splitlines())) <= 80
    assert [" ".join(line.split()) for line in output.splitlines()[1:]] == [
        ":1:export:* 100 9.5 MiB 0 - 0 B",
        "99% of memory, written by cron, 100% never read",
        f":1:product:*:html 500 {products['bytes'] / 1024:.4g} KiB 600 83.3% 97.7 KiB",
        "1% of memory, written by web1, 0% never read",
        "misses: 100% never stored",
    ]


@pytest.mark.memglass(families=NAMED, memory="4m", eviction="lru", compression=False)
def test_each_miss_has_its_reason(cache, wire, evict, families, run):
    wire.set("cart:flushed", "x")
    wire.ask("flush_all")
    wire.set("cart:deleted", "x")
    wire.ask("delete cart:deleted")
    wire.set("cart:expired", "x", exptime=5)
    wire.set("cart:evicted", bytes(20_000))
    cache.advance(90)
    evict("cart:evicted")
    reads = {"unknown": 1, "flushed": 2, "deleted": 3, "expired": 4, "evicted": 10}
    for reason, count in reads.items():
        for _ in range(count):
            wire.get(f"cart:{reason}")

    carts = families()["carts"]

    assert (carts["misses"], carts["miss_reasons"]) == (20, reads)
    assert (carts["items"], carts["evictions"], carts["expiries"]) == (0, 1, 1)
    assert carts["evicted_age_seconds"] == pytest.approx(90, abs=20)
    output = " ".join(run("keys").split())
    assert "misses: 50% evicted, 20% expired, 15% deleted, 10% flushed, 5% never stored" in output
    assert re.search(r"carts \(cart:\*\) .* 1 evicted at age 1m \d+s", output)


@named
def test_a_value_counts_as_read_once_however_it_is_used(wire, families):
    for turn in range(10):
        wire.set("page:read-then-rewritten", str(turn))
        wire.get("page:read-then-rewritten")
        wire.get("page:read-then-rewritten")
    wire.set("page:peeked", "x")
    wire.ask("mg page:peeked u")
    wire.set("cart:count", "0")
    for _ in range(9):
        wire.ask("incr cart:count 1")
    wire.get("cart:count")

    counts = {name: (row["writes"], row["writes_read"]) for name, row in families().items()}

    assert counts == {"pages": (11, 10), "carts": (10, 10)}


@pytest.mark.memglass(families={"products": ["product:*"]}, memory="4m")
def test_compression_is_shown_for_a_family(wire, families, run):
    for number in range(5000):
        wire.set(f"product:{number}", product(number))
    wait_until(lambda: families()["products"]["compressed_items"] > 1000)

    products = families()["products"]

    assert products["saved_bytes"] > products["compressed_items"] * 300
    assert float(re.search(r"compressed ([\d.]+)x", run("keys"))[1]) > 1


@named
def test_the_main_writer(wire_of, families, run):
    fill(wire_of("cron"), (f"cart:{n}" for n in range(750)))
    fill(wire_of("web1"), (f"basket:{n}" for n in range(250)))

    assert families()["carts"]["writers"] == {"cron": 750, "web1": 250}
    assert "75% written by cron" in run("keys")


@named
def test_stats_reset_clears_the_traffic_and_keeps_the_contents(wire, families):
    wire.set("cart:1", "x")
    wire.get("cart:1")
    wire.ask("stats reset")
    carts = families()["carts"]
    assert (carts["items"], carts["hits"], carts["writes"], carts["writers"]) == (1, 0, 0, {})


@pytest.mark.memglass(families={f"f{n}": [f"f{n}:*"] for n in range(30)})
def test_small_families_are_left_out_unless_they_miss(wire, run):
    for number in range(29):
        wire.set(f"f{number}:k", bytes(1000 - number))
    wire.get("f29:k")

    output = run("keys")

    assert ("f28 " in output, "f29 " in output) == (False, True)
    assert "... 14 more, with " in output
    assert "f28 " in run("keys", "--all")


@named
def test_only_named_families_have_metrics(cache, wire):
    fill(wire, ["cart:1", "basket:2", *(f"secret:{n}" for n in range(500))], 10)
    for key in ("cart:1", "cart:1", "cart:3", "secret:1"):
        wire.get(key)

    text = exposition(cache.stats).decode()

    samples = {
        (sample.name.removeprefix("memglass_family_"), *sample.labels.values()): sample.value
        for metric in text_string_to_metric_families(text)
        for sample in metric.samples
        if sample.name.startswith("memglass_family_")
    }
    assert {labels[1] for labels in samples} == set(NAMED)
    assert "secret" not in text
    assert (samples["items", "carts"], samples["items", "pages"]) == (2, 0)
    assert (samples["hits_total", "carts"], samples["sent_bytes_total", "carts"]) == (2, 20)
    assert samples["misses_total", "carts", "unknown"] == 1


def test_a_long_pattern_is_shown_whole(wire, run):
    start = ":1:views.decorators.cache.cache_page..GET"
    fill(wire, (f"{start}.{n}.[red]" for n in range(50)))
    assert f"{start}.*.[red]" in run("keys", env={"COLUMNS": "80"}).splitlines()


@pytest.mark.parametrize(
    ("count", "words"),
    [(0, "0"), (99_999, "99,999"), (100_000, "100k"), (999_999, "1M"), (12_345_678_901, "12.3G")],
)
def test_counts_fit_their_column(count, words):
    assert units.brief(count) == words


def test_a_learned_pattern_is_inert(wire, families, run):
    for number in range(50):
        binary.ask(wire, binary.store(binary.Op.SET, b"\x1b[2J\n:%d" % number, "x"))

    pattern, family = next(iter(families().items()))
    assert (pattern.isprintable(), family["items"]) == (True, 50)
    assert re.sub(r"\x1b\[[\d;]+m|\n", "", run("keys", color=True)).isprintable()


@pytest.mark.memglass(allow_dump=False)
def test_it_can_be_turned_off(run):
    assert "keys is turned off on this server (by -X)" in run("keys", status=1)


def test_no_writer_has_more_than_all_writes(cache, wire_of, ask):
    """Items from before a reset move to another family."""
    old, new = wire_of("cron"), wire_of("web1")
    cache.reload(families={"all": ["k:*"]})
    for number in range(20):
        old.set(f"k:old:{number}", "v")
    old.ask("stats reset")
    for number in range(50):
        new.set(f"k:new:{number}", "v")
    cache.reload(families={"old": ["k:old:*"], "all": ["k:*"]})

    writes = {it["name"]: (it["writes"], it["writers"]) for it in ask("keys")}
    assert writes == {"all": (50, {"web1": 50}), "old": (0, {})}
