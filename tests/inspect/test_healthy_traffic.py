"""Sound use of a cache yields no finding."""

import itertools
import json
import pickle
import struct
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


def test_hosts_poll_while_one_loads_and_later_take_turns_to_update(cache, wire_of):
    hosts = [wire_of("web1") for _ in range(3)]
    assert not any(host.get("top") for host in 5 * hosts)
    hosts[0].set("top", "loaded")
    for number, host in enumerate(4 * hosts):
        host.set("top", host.get("top") + b"%d" % number)


def test_fills_through_a_pool(cache, wire_of):
    pool = itertools.cycle([wire_of("web1") for _ in range(5)])
    for version in range(20):
        assert next(pool).get("page:1") is None
        next(pool).set("page:1", f"version {version}")
        assert all(next(pool).get("page:1") for _ in range(version % 7))
        next(pool).ask("delete page:1")


def test_a_slow_fill_of_the_bytes_that_are_there(wire, wire_of):
    assert wire.get("page:1") is None
    wire_of("admin").set("page:1", "the same")
    wire.set("page:1", "the same")


def test_a_connection_invalidates_what_it_has_missed(wire):
    assert wire.get("page:1") is None
    wire.ask("delete page:1")
    wire.set("page:1", "new")


def test_a_fill_after_a_second_miss(wire, wire_of):
    assert wire.get("page:1") is None
    wire_of("admin").ask("delete page:1")
    assert wire.get("page:1") is None
    wire.set("page:1", "new")


def test_a_fill_across_a_flush(wire, wire_of):
    assert wire.get("page:1") is None
    assert wire_of("admin").ask("flush_all") == "OK"
    wire.set("page:1", "new")


def test_the_meta_recipe_refuses_the_slow_fill(wire, wire_of):
    token = wire.ask("mg page:1 c N30").split()[1].removeprefix("c")
    wire_of("admin").ask("md page:1")
    assert wire.ask(f"ms page:1 3 C{token}", "old") == "NF"


@pytest.mark.parametrize("value", ["user=7", "7"])
def test_rewrites_of_the_same_bytes(wire_of, value):
    hosts = [wire_of(name) for name in ("web1", "web2", "web1")]
    hosts[0].set("vary", value)
    assert all(host.get("vary") for host in hosts)
    for host in hosts:
        host.set("vary", value)


def test_a_change_after_another_has_rewritten_the_same_bytes(wire, wire_of):
    other = wire_of("web1")
    wire.set("cart:7", "tea")
    cart = wire.get("cart:7")
    other.set("cart:7", other.get("cart:7"))
    wire.set("cart:7", cart + b",jam")


@pytest.mark.parametrize("encode", [json.dumps, pickle.dumps, lambda entry: entry["ranking"]])
def test_unlocked_refreshes_of_a_value_that_is_soon_due(wire_of, encode):
    hosts = [wire_of("web1"), wire_of("web2")]
    hosts[0].set("top", encode({"ranking": "tea", "due": time.time()}))
    assert all(host.get("top") for host in hosts)
    for host in hosts:
        host.set("top", encode({"ranking": "jam", "due": time.time() + 60}))


def rails_6_entry(html, seconds):
    """The end of it. Marshal writes a float as its length plus 5, and its shortest digits."""
    digits = repr(seconds).encode()
    return b"%b:\x10@created_atf%c%b:\x10@expires_in0" % (html, len(digits) + 5, digits)


def rails_7_entry(html, seconds):
    return b"\x00\x11\x02" + struct.pack("<di", seconds, -1) + html


@pytest.mark.parametrize("entry", [rails_6_entry, rails_7_entry])
def test_two_hosts_render_a_rails_fragment_again(wire_of, entry):
    hosts, now = [wire_of("web1"), wire_of("web2")], int(time.time())
    hosts[0].set("views/top", entry(b"<p>tea</p>", now - 0.5))
    assert all(host.get("views/top") for host in hosts)
    for host, fraction in zip(hosts, [0.25, 0.375], strict=True):
        host.set("views/top", entry(b"<p>jam</p>", now + fraction))


def test_a_write_through_long_after_an_earlier_page(cache, wire_of):
    wire = wire_of("web1")
    wire.set("product:1", "one")
    wire.get("product:1")
    wire.set("other", "x")
    for _ in range(10):
        wire.get("other")
    wire_of("web1").set("product:1", "two")
    cache.advance(30)
    wire.set("product:1", "three")


@pytest.mark.parametrize(
    "key",
    [
        ":1:django.contrib.sessions.cached_dbabc",
        "memc.sess.key.abc",
        "app:_session_id:2::abc",
        "session:abc",
        "sess:abc",
        "sf_sabc",
    ],
)
def test_a_sliding_login(cache, wire, key):
    wire.set(key, "user=7", exptime=60)
    for _ in range(20):
        cache.advance(30)
        wire.set(key, wire.get(key), exptime=60)


def test_many_open_one_rate_limit(wire_of):
    crowd = [wire_of("web1") for _ in range(20)]
    assert not any(client.get("rate:7") for client in crowd)
    for client in crowd:
        client.store("add", "rate:7", "0", exptime=60)
        client.ask("incr rate:7 1")


def test_many_look_at_a_lock_before_they_try_for_it(wire_of):
    crowd = [wire_of("web1") for _ in range(20)]
    assert not any(client.get("report.lock") for client in crowd)
    for number, client in enumerate(crowd):
        client.store("add", "report.lock", f"holder {number}")
        if number > 15:
            client.ask("delete report.lock")


def test_an_exptime_that_stands_for_never(wire):
    for exptime in (2**31 - 1, 9_999_999_999):
        wire.set("settings", str(exptime), exptime=exptime)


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


def test_refusals_that_a_client_expects(cache, wire):
    wire.set("taken", "x", exptime=10)
    assert wire.ask("add taken 0 0 1 noreply", "y", "delete absent noreply", "mn") == "MN"
    cache.advance(11)
    assert wire.store("replace", "taken", "y") == "NOT_STORED"


@pytest.mark.parametrize("flag", [b"true", b"1", b"b:1;", pickle.dumps(True)])
def test_a_flag_is_raised_again_and_again(flag, cache, wire, diagnosis):
    """As MediaWiki's `hasjobs` is, with each job."""
    for _ in range(20):
        wire.set("global:jobqueue:wiki:hasjobs:1", flag, exptime=15)
        cache.advance(5)
    assert diagnosis() == []


@pytest.mark.parametrize("size", [12, 86, 219, 3000])
def test_two_refreshes_in_the_cache_format_of_rails_7_0(size, wire_of, diagnosis):
    """Its time has as many digits as it needs, which changes two lengths."""

    def counted(data):
        length = len(data).to_bytes(2, "little").rstrip(b"\0")
        return (bytes([len(data) + 5]) if len(data) < 123 else bytes([len(length)]) + length) + data

    def entry(fraction):
        expiry = counted(b"%d.%d" % (time.time(), fraction))
        inner = b'\0\4\x08[\7I"' + counted(b"x" * size) + b"\6:\6ETf" + expiry
        return b'\4\x08"' + counted(inner)

    first, second = wire_of("web1"), wire_of("web2")
    first.set("products/7", entry(1))
    assert first.get("products/7") == second.get("products/7")
    first.set("products/7", entry(12345))
    second.set("products/7", entry(7654321))
    assert diagnosis() == []
