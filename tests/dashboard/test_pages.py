"""What the pages say."""

import random
import re
import signal

import pytest

from dashboard.page import race, words
from memglass.dashboard import charts
from memglass.dashboard.monitor import Moment
from memglass.reports.size import Point, Sizing
from support import memcached
from support.process import free_port, wait_until


def test_an_empty_cache(make_page, server):
    page = make_page(server)
    assert "Nodes up 1 of 1" in page.panel("totals")
    assert "No mistakes seen." in page.panel("findings")
    assert "No node has reported any keys" in page.panel("families")
    assert "after a few thousand reads" in page.panel("size")


def test_families_are_added_up_across_nodes_with_their_misses(make_page, make_server, make_wire):
    servers = [make_server(families={"carts": ["cart:*"]}) for _ in range(3)]
    page = make_page(*servers)
    for wire in map(make_wire, servers):
        wire.set("cart:1", "x")
        wire.set("cart:2", "x")
        wire.ask(b"delete cart:2")
        for key in ("cart:1", "cart:2", "cart:2", "cart:3"):
            wire.get(key)
    page.monitor.poll()
    assert "Hit ratio 25.0%" in page.panel("totals")
    page.poll_everything()
    row = r"carts cart:\* \d+ B 100% 3 12 25.0% 67% deleted, 33% never stored"
    assert re.search(row, page.panel("families"))


def test_the_size_curve_has_todays_point(make_page, make_server, make_wire):
    wire = make_wire(server := make_server(memory="4m"))
    dice = random.Random(1)
    for key in (f"page:{dice.randrange(3000)}" for _ in range(12_000)):
        if wire.get(key) is None:
            wire.set(key, dice.randbytes(3000))
    page = make_page(server)
    wait_until(lambda: page.poll_everything() or "today" in page.panel("size"))
    assert "More memory would help" in page.panel("size")


def test_a_finding_has_its_example_and_its_rule(make_page, server, make_wire):
    race(make_wire(server), make_wire(server), b"stock:1234")
    shown = make_page(server).panel("findings")
    assert "high stale_fill stock:* 1 time stock:1234 at" in shown
    assert 'keys = ["stock:*"] mode = "report"' in shown
    assert "drop_races = true" in shown


def test_a_timeline_has_a_column_for_each_writer(make_page, make_server, make_wire):
    server = make_server(listen=[f"tag[writer{n}]:127.0.0.1:0" for n in range(7)])
    first, second, *others = map(make_wire, server.addresses)
    first.set("status", b"on")
    second.set("status", b"off")
    page = make_page(server)
    shown = words(page.search("status").text)
    assert "status present last written by writer1" in shown
    assert "Time writer0 writer1 " in shown
    assert "overwrote what writer0 had stored" in shown

    for number, wire in enumerate(others):
        wire.set("status", b"value %d" % number)
    assert "Time writer0 writer1 writer2 writer3 others " in words(page.search("status").text)


def test_a_timeline_says_what_a_rule_did(make_page, make_server, make_wire):
    server = make_server(rules=[{"name": "brief", "keys": ["k"], "max_age": 60}])
    make_wire(server).set("k", "x")
    assert "rule brief cut the TTL" in words(make_page(server).search("k").text)


def test_a_key_on_two_nodes_is_warned_of(make_page, make_server, make_wire):
    servers = [make_server() for _ in range(3)]
    for server in servers[:2]:
        make_wire(server).set("twice", "x")
    shown = words(make_page(*servers).search("twice").text)
    assert [f"present on {it.location} " in shown for it in servers] == [True, True, False]
    assert "2 nodes hold this key" in shown


@pytest.mark.parametrize(
    ("key", "typed"),
    [(b"a%20b", "a%20b"), (b"a%20b", "a%2520b"), (b"\xff", "%FF"), ("é".encode(), " é ")],
)
def test_a_key_is_found_as_sent_and_as_shown(make_page, server, wire, key, typed):
    wire.set(key, "x")
    assert "present last written" in words(make_page(server).search(typed).text)


@pytest.mark.parametrize("typed", ["", " ", "k" * 251])
def test_what_cannot_be_a_key_is_refused(make_page, server, typed):
    response = make_page(server).search(typed)
    assert (response.status_code, "A key has 1 to 250 bytes" in response.text) == (400, True)


def test_a_node_that_dies_is_down_until_it_comes_back(make_page, server, launch, make_wire):
    mortal = launch("-p", port := free_port())
    page = make_page(server, mortal)
    mortal.stop(signal.SIGKILL)
    page.monitor.poll()
    assert f"127.0.0.1:{port} is down" in page.panel("down")
    assert "Nodes up 1 of 2" in page.panel("totals")
    assert f"No answer from 127.0.0.1:{port}" in words(page.search("k").text)

    make_wire(launch("-p", port)).set("k", "x")
    page.monitor.poll()
    assert page.panel("down") == ""
    assert f"present on 127.0.0.1:{port}" in words(page.search("k").text)


def test_imbalance_is_pointed_out(make_page, make_server, make_wire):
    servers = [make_server() for _ in range(3)]
    wire = make_wire(servers[0])
    for number in range(200):
        wire.set(f"key:{number}", "x")
    assert f"{servers[0].location} holds 200 items" in make_page(*servers).panel("nodes")


def test_the_page_outlives_every_node(make_page, server):
    page = make_page(server)
    server.stop()
    page.poll_everything()
    assert "Nodes up 0 of 1" in page.panel("totals")
    assert "No mistakes seen" not in page.source()
    assert "No answer from" in page.search("k").text


def test_a_node_that_lists_no_keys_is_still_up(make_page, make_server):
    page = make_page(make_server(allow_dump=False))
    assert "Nodes up 1 of 1" in page.panel("totals")
    assert "counters only" in page.panel("nodes")


def test_memcached_gives_what_it_can(make_page, server, cleanup, make_wire):
    other = cleanup.enter_context(memcached.running())
    make_wire(other).set("k", "x")
    page = make_page(server, other)
    assert "it is memcached" in page.panel("nodes")
    assert "present on {}:{}".format(*other.address) in words(page.search("k").text)


def test_viewers_put_no_load_on_the_nodes(make_page, server):
    page = make_page(server)

    def load():
        return [server.stats()[name] for name in ("bytes_read", "total_connections")]

    before = load()
    for _ in range(20):
        page.source()
    assert load() == before


def test_a_line_breaks_where_no_node_answered():
    ratios = [1, 0.5, None, 0, 0.25]
    moments = [Moment(25 * index, {}, ratio) for index, ratio in enumerate(ratios)]
    (line,) = charts.hit_ratio(moments).lines
    assert line.stroke == "M0.00 0.00L25.00 50.00M75.00 100.00L100.00 75.00"


def test_todays_point_is_on_the_curve():
    curve = [Point(1 << 20, 0.4), Point(2 << 20, 0.1), Point(16 << 20, 0)]
    place, label = charts.size_curve(Sizing(2 << 20, 0.1, 5000, 1, curve)).mark
    assert (place, label) == (pytest.approx((25, 75)), "today 10.0%")


def test_a_flush_and_a_failing_client_are_named(make_page, make_server, make_wire):
    wire = make_wire(server := make_server(writers={"deploy": ["127.0.0.1"]}))
    wire.set("login:1", "x")
    assert [wire.ask(it) for it in ["flush_all", *["PING"] * 5]] == ["OK", *["ERROR"] * 5]

    page = make_page(server)

    assert re.match(r"The cache was flushed at [\d:]+ by deploy ", page.panel("down"))
    assert "failing_client deploy 5 times" in page.panel("findings")
    assert 'it sent "PING", which this server does not know' in page.panel("findings")
    overview = page.monitor.overview
    assert overview.contents.flushes_before(overview.time + 3600) == []
