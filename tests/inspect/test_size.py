"""`memglass size`: what less memory, or more, would do to the miss ratio."""

import json
import random

import pytest

from memglass.reports.size import Point, Sizing, merge
from memglass.views import size as view

MIB = 2**20
FACTORS = (0.25, 0.5, 1, 2, 4, 8)


def flat(text):
    return " ".join(text.split())


def look_aside(wire, keys, reads, seed=1):
    """Read keys of 4 kB at random, and store those that miss."""
    chance = random.Random(seed)
    for _ in range(reads // 20):
        wanted = [f"page:{number}" for number in chance.sample(range(keys), 20)]
        wire.send(f"get {' '.join(wanted)}\r\n")
        for key in sorted(set(wanted) - set(wire.items())):
            wire.send(b"set %s 0 0 4000 noreply\r\n%s\r\n" % (key.encode(), chance.randbytes(4000)))


def sizing(*ratios, memory=64 * MIB, reads=10_000):
    curve = [Point(int(memory * by), ratio) for by, ratio in zip(FACTORS, ratios, strict=True)]
    return Sizing(memory, ratios[2], reads, 1.0, curve)


@pytest.mark.memglass(memory="8m")
def test_a_cache_that_is_too_small(wire, ask, run):
    look_aside(wire, keys=3000, reads=12_000)
    wire.ask("stats reset")
    assert ask("size")["reads"] == 0
    look_aside(wire, keys=3000, reads=6000, seed=2)

    report = ask("size")

    assert report["memory"] == 8 * MIB
    assert report["reads"] == pytest.approx(6000, rel=0.1)
    assert report["miss_ratio"] == pytest.approx(int(wire.stat("get_misses")) / 6000, abs=0.01)
    assert [point["memory"] for point in report["curve"]] == [8 * MIB * by for by in FACTORS]
    # Each MiB holds about 225 of the 3,000 keys.
    expected = [max(0, 1 - 8 * by * 225 / 3000) for by in FACTORS]
    assert [point["miss_ratio"] for point in report["curve"]] == pytest.approx(expected, abs=0.08)
    output = run("size")
    assert max(map(len, output.splitlines())) <= 80
    assert "More memory would help: -m 16 would cut misses" in flat(output)


@pytest.fixture
def settle(cache, ask):
    """`settle()` lets a quarter of an hour pass, in which the cache does not grow."""

    def wait():
        assert ask("size")["is_filling"]
        cache.advance(901)
        assert not ask("size")["is_filling"]

    return wait


def test_a_cache_that_is_too_large(wire, run, settle):
    look_aside(wire, keys=50, reads=4000)
    settle()
    assert "There is memory to spare: -m 16 would miss about 1.2%" in flat(run("size"))


def test_a_cache_that_is_filling_is_not_shrunk(wire, run, settle):
    look_aside(wire, keys=50, reads=4000)
    assert "This node is still filling" in run("size")
    assert "-m " not in run("size")

    settle()
    look_aside(wire, keys=100, reads=2000)
    assert "This node is still filling" in run("size")


@pytest.mark.memglass(memory="8m")
def test_it_cannot_tell_what_compression_would_save(wire, run, settle):
    look_aside(wire, keys=1500, reads=20_000)
    settle()
    output = flat(run("size"))
    assert "cannot tell whether less would do" in output
    assert "The smaller sizes would miss at most as shown" in output


@pytest.mark.memglass(rules=[{"name": "pages", "keys": ["page:*"], "reserve_memory": "50m"}])
def test_it_cannot_tell_what_a_reserve_would_do(wire, run, settle):
    look_aside(wire, keys=50, reads=4000)
    settle()
    assert "leaves out the max_memory and reserve_memory of rules" in flat(run("size"))
    assert "-m " not in run("size")


def test_too_little_traffic(wire, ask, run):
    assert ask("size")["miss_ratio"] is None
    look_aside(wire, keys=20, reads=40)

    assert (ask("size")["miss_ratio"], ask("size")["curve"]) == (pytest.approx(0.5, abs=0.01), [])
    assert "too little traffic to tell: 40 recent reads" in run("size")


@pytest.mark.parametrize(
    ("ratios", "advice"),
    [
        ((0.6, 0.5, 0.4, 0.3, 0.11, 0.1), "-m 256 would cut misses from 40.0% to about 11.0%"),
        ((0.6, 0.5, 0.4, 0.4, 0.4, 0.1), "-m 512 would cut misses"),
        ((0.5, 0.3, 0.02, 0.02, 0.02, 0.018), "about right"),
        ((0.3, 0.022, 0.02, 0.02, 0.02, 0.02), "to spare: -m 32"),
        ((0, 0, 0, 0, 0, 0), "to spare: -m 16"),
        ((1, 1, 1, 1, 1, 1), "to spare: -m 16"),
    ],
)
def test_the_advice(ratios, advice):
    output = view.render(sizing(*ratios))
    assert advice in flat(output)
    assert max(map(len, output.splitlines())) <= 80


def test_nodes_count_by_their_reads():
    busy = sizing(0.8, 0.6, 0.4, 0.2, 0, 0, reads=2970)
    small = sizing(0.4, 0.4, 0.4, 0.4, 0.4, 0.4, memory=32 * MIB, reads=1000)
    idle = Sizing(32 * MIB, 1.0, 30, 1.0, [])
    unused = Sizing(128 * MIB, None, 0, 1.0, [])

    pool = merge([unused, busy, small, idle])

    assert (pool.memory, pool.reads, pool.miss_ratio) == (256 * MIB, 4000, 0.4045)
    assert pool.curve[2] == Point(pool.memory, pool.miss_ratio)
    assert pool.curve[4] == Point(1024 * MIB, 0.1075)
    assert "1 GiB in all (4x on each node)" in flat(view.render(pool))
    assert merge([unused, unused]).miss_ratio is None


def test_it_needs_a_login(make_server, run_at, tmp_path):
    (tmp_path / "users").write_text("shop:secret\n")
    server = make_server(auth_file=tmp_path / "users")
    login = {"MEMGLASS_USERNAME": "shop", "MEMGLASS_PASSWORD": "secret"}

    assert "login" in run_at(server.address, "size", status=1)
    assert json.loads(run_at(server.address, "size", "--json", env=login))["reads"] == 0


@pytest.mark.memglass(allow_dump=False)
def test_it_can_be_turned_off(run):
    assert "size is turned off on this server (by -X)" in run("size", status=1)
