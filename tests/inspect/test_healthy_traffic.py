"""Sound use of a cache yields no finding."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import binary
from support.binary import Op


@pytest.fixture(autouse=True)
def stays_quiet(cache, ask):
    yield
    assert cache.events
    assert cache.findings == []
    assert ask("doctor") == []


@pytest.mark.parametrize("fill", ["set", "add"])
def test_look_aside_fills_from_several_hosts(cache, client_of, fill):
    hosts = [client_of(name) for name in ("web1", "web2", "cron")]
    for _ in range(5):
        assert [host.get("page:1") for host in hosts] == [None] * 3
        # Each rendering differs, as one with a timestamp would.
        for number, host in enumerate(hosts):
            getattr(host, fill)("page:1", b"rendered by %d" % number, 60)
        assert all(host.get("page:1") for host in hosts)
        cache.advance(61)


def test_look_aside_fills_after_a_multi_get(client_of):
    hosts = [client_of("web1"), client_of("web2")]
    keys = [f"row:{number}" for number in range(50)]
    assert [host.get_multi(keys) for host in hosts] == [{}, {}]
    for host in hosts:
        assert host.set_multi(dict.fromkeys(keys, b"from the database")) == []


def test_look_aside_with_invalidation(client_of):
    web1, web2, admin = map(client_of, ("web1", "web2", "admin"))
    for version in range(6):
        reader = (web1, web2)[version % 2]
        assert reader.get("page:1") is None
        reader.set("page:1", b"version %d" % version)
        assert web1.get("page:1") == web2.get("page:1")
        assert admin.delete("page:1")


def test_gets_and_cas_loops(cache, client_of):
    client_of("admin").set("stock:7", b"200")

    def buy_until_sold_out(writer):
        client, bought = client_of(writer), 0
        while True:
            stock, token = client.gets("stock:7")
            if stock == b"0":
                return bought
            bought += bool(client.cas("stock:7", b"%d" % (int(stock) - 1), token))

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(buy_until_sold_out, ["web1", "web1", "web2", "web2"])) == 200


def test_one_writer_changes_its_own_keys(cache, client_of):
    pool = [client_of("cron"), client_of("cron")]
    for minute in range(20):
        for turn, connection in enumerate(pool):
            assert connection.set("rates", b"%d.%d" % (minute, turn), 90)
        cache.advance(60)


def test_one_writer_reads_and_rewrites_its_own_key(client_of):
    cron = client_of("cron")
    cron.set("log", b"")
    for _ in range(5):
        cron.set("log", cron.get("log") + b".")
        cron.append("log", b"+")
    assert cron.get("log") == b".+" * 5


def test_one_writer_changes_its_own_flags(wire):
    for flags in (0, 1, 8):
        wire.set("blob", f"format {flags}", flags=flags)


def test_writers_take_turns_and_read_first(client_of):
    hosts = [client_of("web1"), client_of("web2")]
    hosts[0].set("cart:7", b"")
    for host in hosts * 3:
        assert host.set("cart:7", host.get("cart:7") + b"x")


def test_another_writer_overwrites_much_later(cache, client_of):
    client_of("admin").set("banner", b"sale")
    cache.advance(60)
    assert client_of("cron").set("banner", b"no sale")


def test_counters_from_several_hosts(client_of):
    hosts = [client_of("web1"), client_of("web2")]
    assert [bool(host.add("visits", b"0")) for host in hosts] == [True, False]
    for host in hosts * 5:
        hosts[0].get("visits")
        host.incr("visits", 1)
    assert hosts[0].get("visits") == b"10"


def test_a_lock_passes_between_hosts(client_of):
    web1, web2 = client_of("web1"), client_of("web2")
    for holder, waiter in [(web1, web2), (web2, web1)] * 3:
        assert holder.add("lock:report", b"%d" % id(holder), 30)
        assert not waiter.add("lock:report", b"%d" % id(waiter), 30)
        assert holder.delete("lock:report")


def test_renewal_by_touch(cache, client_of):
    web = client_of("web1")
    web.add("login:5", b"user=7", 60)
    for _ in range(20):
        cache.advance(45)
        assert web.touch("login:5", 60)


def test_renewal_by_gat(cache, wire):
    wire.set("login:5", "user=7", exptime=60)
    for _ in range(20):
        cache.advance(45)
        wire.send("gat 60 login:5\r\n")
        assert wire.items()


def test_phps_empty_add_probe(wire, wire_of):
    assert wire.store("add", "memc.sess.key.abc", "", exptime=2678400) == "STORED"
    probe = binary.store(Op.ADD, "memc.sess.key.abc", "", exptime=2678400)
    assert binary.ask(wire_of("web1"), probe).status == binary.Status.OK
    assert wire.get("memc.sess.key.abc") is None


def test_expiry_on_purpose(wire):
    """Django sends -1 for a timeout of 0, and a deadline can pass on the way to the server."""
    wire.set("gone", "x", exptime=-1)
    wire.set("late", "x", exptime=int(time.time()) - 5)
    assert wire.get("gone") is wire.get("late") is None


def test_refusals_and_errors_that_a_client_expects_or_sees(cache, wire):
    wire.set("taken", "x", exptime=10)
    assert wire.ask("add taken 0 0 1 noreply", "y", "delete absent noreply", "mn") == "MN"
    assert wire.store("set", "big", bytes(2 << 20)).startswith("SERVER_ERROR")
    cache.advance(11)
    assert wire.store("replace", "taken", "y") == "NOT_STORED"
