"""Each state that `explain` can give, and how far back it remembers."""

import json
import random
import re
import time
from unittest.mock import ANY

import pytest

from memglass.views import units

small = pytest.mark.memglass(memory="4m")


def steps(explanation):
    return [(event["op"], event["outcome"], event["writer"]) for event in explanation["history"]]


def test_present(cache, client_of, ask, run):
    client_of("admin").set("config:flag", b"true", 900)
    cache.advance(120)

    story = ask("explain", "config:flag")

    assert (story["key"], story["state"]) == ("config:flag", "present")
    assert steps(story) == [("set", "stored", "admin")]
    assert story["item"]["written_at"] == pytest.approx(time.time(), abs=10)
    assert story["item"]["ttl"] == pytest.approx(780, abs=10)
    assert re.match(
        r"config:flag is present\n"
        r"  last written by admin at .* \(2m( \ds)? ago\)\n"
        r"  4 B, flags 0, expires in 1[23]m",
        run("explain", "config:flag"),
    )


def expire(cache, client, evict):
    cache.advance(901)


def push_out(cache, client, evict):
    evict("login:5")


def delete(cache, client, evict):
    client.delete("login:5")


def flush(cache, client, evict):
    client.flush_all()
    # python-memcached's flush_all returns before the server has answered.
    client.get("other")


DEPARTURES = [
    ("expired", expire, ("expire", "expired", None), "has expired"),
    ("evicted", push_out, ("evict", "evicted", None), "was evicted to make room"),
    ("deleted", delete, ("delete", "deleted", "cron"), "was deleted"),
    ("flushed", flush, ("flush_all", "flushed", "cron"), "was flushed"),
]


@small
@pytest.mark.parametrize(("state", "leave", "step", "words"), DEPARTURES)
def test_a_failed_replace_is_explained(
    cache, client_of, evict, ask, run, state, leave, step, words
):
    web = client_of("web1")
    web.add("login:5", b"user=7", 900)
    leave(cache, client_of("cron"), evict)

    assert not web.replace("login:5", b"user=7", 900)

    story = ask("explain", "login:5")
    assert (story["state"], story["item"]) == (state, None)
    assert steps(story) == [("add", "stored", "web1"), step, ("replace", "not_stored", "web1")]
    assert story["history"][-1]["reason"] == state
    assert cache.stats()[f"failed_writes_{state}"] == "1"
    assert run("explain", "login:5").startswith(f"login:5 {words}\n  gone since ")


def test_unknown_says_how_far_back_the_memory_goes(cache, client_of, ask, run):
    cache.advance(7200)
    assert not client_of("web1").replace("never", b"x")

    story = ask("explain", "never")

    assert story["state"] == story["history"][0]["reason"] == "unknown"
    assert story["time"] - story["remembered_since"] == pytest.approx(7200, abs=10)
    assert re.search(r"never stored, or gone before .* \(2h ago\)", run("explain", "never"))


def test_a_key_that_comes_back_is_present_and_leaves_for_its_new_reason(cache, wire, ask):
    wire.set("k", "1")
    wire.ask("delete k")
    wire.set("k", "2", exptime=5)
    assert ask("explain", "k")["state"] == "present"
    cache.advance(6)
    assert ask("explain", "k")["state"] == "expired"


def test_a_key_is_never_gone_before_it_was_written(cache, wire, run):
    for key in "abcd":
        cache.advance(0.25)
        wire.set(key, "x")
        wire.ask(f"delete {key}")
        deleted_at = units.clock(cache.events_of(key)[-1].time)
        assert f"gone since {deleted_at[:8]} " in run("explain", key)


def test_a_flush_is_not_blamed_for_other_keys(wire, ask):
    wire.set("deleted", "x")
    wire.ask("delete deleted")
    wire.ask("flush_all")
    assert ask("explain", "deleted")["state"] == "deleted"
    assert ask("explain", "never")["state"] == "unknown"


@small
def test_the_last_writer_and_the_reason_outlast_the_history(cache, wire, churn, ask, run):
    for key, exptime in [("present", 0), ("deleted", 0), ("expired", 5)]:
        wire.set(key, "x", exptime=exptime)
    wire.ask("delete deleted")
    written_at = cache.events[0].time
    cache.advance(40 * 86400)
    churn()

    for key in ("present", "deleted", "expired"):
        story = ask("explain", key)
        assert (story["state"], story["history"]) == (key, [])
        assert story["history_since"] > written_at + 86400
    item = ask("explain", "present")["item"]
    assert (item["writer"], item["written_at"]) == ("admin", pytest.approx(written_at, abs=1))
    assert "(40d ago)" in run("explain", "present")
    assert "older ones are forgotten" in run("explain", "present")


def test_keys_never_stored_are_not_mistaken_for_ones_that_left(wire):
    wire.send("".join(f"ms a{n} 1 q\r\nx\r\nmd a{n} q\r\n" for n in range(20_000)))
    wire.send("".join(f"ms b{n} 1 MR q\r\nx\r\n" for n in range(2_000)))
    assert {wire.line() for _ in range(2_000)} == {"NS"}
    assert wire.stat("failed_writes_unknown") == 2_000


@pytest.mark.memglass(memory="4m", history={"keys": ["product:*"]})
def test_a_narrowed_history_remembers_its_keys_for_longer(cache, incident, churn, ask, run):
    churn()

    assert steps(ask("explain", incident)) == [
        ("set", "stored", "admin"),
        ("set", "stored", "cron"),
    ]
    other = ask("explain", "noise:1")
    assert (other["state"], other["history"], other["history_since"]) == ("present", [], None)
    assert "narrowed to other keys" in run("explain", "noise:1")
    assert len(cache.events) == 30_002


@pytest.mark.memglass(history={"enabled": False})
def test_plugins_and_doctor_need_no_history(cache, incident, ask):
    assert ask("explain", incident)["history"] == []
    assert [event.writer for event in cache.events] == ["admin", "cron"]
    assert [group["finding"] for group in ask("doctor")] == ["blind_overwrite"]


def test_no_history_flag(launch, make_wire, run_at):
    server = launch("--no-history")
    wire = make_wire(server)
    wire.set("k", "x")

    assert wire.stat("history_bytes") == 0
    output = run_at(server.address, "explain", "k")
    assert "last written by 127.0.0.1" in output
    assert "No history: it is turned off" in output


@pytest.mark.parametrize(("history", "percent"), [({}, 3), ({"percent": 10}, 10)])
def test_the_history_takes_its_share_of_memory(make_server, make_wire, history, percent):
    wire = make_wire(make_server(memory="8m", history=history))
    wire.send(b"".join(b"set key:%d 0 0 1 noreply\r\nx\r\n" % (n % 999) for n in range(50_000)))
    assert wire.stat("history_bytes") / (8 << 20) == pytest.approx(percent / 100, abs=0.01)


def test_by_hand_over_telnet(incident, wire):
    wire.send(f"explain {incident}\r\n")
    lines = [line.split(" ", 1) for line in wire.lines()]

    assert [label for label, _ in lines] == ["KEY", "EVENT", "EVENT"]
    assert json.loads(lines[0][1])["item"]["writer"] == "cron"


def test_explaining_changes_nothing(cache, wire, ask):
    wire.set("k", "x")
    ask("explain", "k")
    assert wire.stat("cmd_get") == 0
    assert wire.ask("mg k h") == "HD h0"
    assert len(cache.events) == 1


def test_a_long_history_is_cut_but_keeps_its_finding(incident, wire_of, ask, run):
    cron = wire_of("cron")
    for turn in range(30):
        cron.ask(f"touch {incident} {3600 + turn}")

    output = run("explain", incident)

    assert "... 20 events (see --all)" in output
    assert "blind_overwrite" in output
    assert len(output.splitlines()) <= 24
    assert run("explain", incident, "--all").count("touched") == 30


def test_the_history_is_the_last_100_events_oldest_first(wire, ask):
    for size in range(150):
        wire.set("k", bytes(size))
    assert [event["size"] for event in ask("explain", "k")["history"]] == list(range(50, 150))


def test_events_of_another_day_are_dated(cache, wire, run):
    wire.set("k", "x")
    cache.advance(3 * 86400)
    wire.set("k", "y")
    assert len(re.findall(r"^\d{4}-\d\d-\d\d$", run("explain", "k"), re.MULTILINE)) == 2


@pytest.mark.parametrize("key", ["", "k" * 251, "男" * 84])
def test_an_impossible_key_is_refused(run, key):
    assert "a key has 1 to 250 bytes" in run("explain", key, status=2)


def test_the_longest_key(wire, ask):
    wire.set("k" * 250, "x")
    assert ask("explain", "k" * 250)["state"] == "present"


def test_a_pattern_is_pointed_to_tail_unless_it_is_a_key(wire, run):
    assert "`memglass tail` takes a pattern" in run("explain", "product:*")
    wire.set("product:*", "x")
    assert "pattern" not in run("explain", "product:*")


def timeline(output):
    """Without the times."""
    lines = output.split("\n\n")[1].splitlines()
    return [" ".join(re.sub(r"^[\d:.]+|since .* ago\)", "", line).split()) for line in lines]


def test_repeats_are_collapsed_so_that_what_came_before_shows(wire, wire_of, run):
    wire.set("k", "first", exptime=60)
    wire.ask("delete k")
    cron = wire_of("cron")
    for size in range(1, 41):
        cron.set("k", bytes(size))

    assert timeline(run("explain", "k")) == [
        "admin set stored 5 B, ttl 1m",
        ANY,
        "cron set stored 40 B, no ttl",
        "^ 40 times , with 1 B to 40 B",
    ]
    assert len(timeline(run("explain", "k", "--all"))) == 42


def test_hosts_that_count_together_are_collapsed_but_a_lone_overwrite_is_not(wire_of, run):
    admin, hosts = wire_of("admin"), [wire_of("web1"), wire_of("web2")]
    admin.set("hits", "0")
    for host in random.Random(1).choices(hosts, k=9):
        host.ask("incr hits 1")
    for writer in [hosts[0]] * 3 + [admin] + [hosts[0]] * 3:
        writer.set("page", "x")

    assert timeline(run("explain", "hits"))[2:] == ["^ 9 times , by web1 and web2"]
    assert "admin set stored 1 B, no ttl" in timeline(run("explain", "page"))


def test_a_cycle_is_collapsed_too(cache, wire, run):
    for _ in range(6):
        cache.advance(31)
        wire.set("k", "x", exptime=30)

    first, expiry, *rest = timeline(run("explain", "k"))

    assert expiry.startswith("- expire expired")
    assert [first, *rest] == ["admin set stored 1 B, ttl 30s"] * 2 + ["^ these 2 events, 5 times"]


@pytest.mark.parametrize("flags", [0, 1])
def test_it_states_the_limit_that_a_value_broke(wire, ask, run, flags):
    assert wire.store("set", "page", bytes(1 << 20), flags=flags).startswith("SERVER_ERROR")

    limit = ask("explain", "page")["size_limit"]

    largest = limit["value_bytes"]
    assert limit["item_bytes"] == 1 << 20
    assert (
        f"The set needed 1,048,576 bytes, and this key can hold {largest:,}. "
        "An item may take 1 MiB (-I)"
    ) in " ".join(run("explain", "page").split())
    assert wire.store("set", "page", bytes(largest + 1), flags=flags).startswith("SERVER_ERROR")
    assert wire.store("set", "page", bytes(largest), flags=flags) == "STORED"


def test_an_append_breaks_the_limit_with_what_was_there(wire, run):
    wire.set("log", bytes(1_000_000))
    assert wire.store("append", "log", bytes(100_000)) == "NOT_STORED"
    assert "The append needed 1,100,000 bytes" in run("explain", "log")


@pytest.mark.parametrize(
    ("asked", "live"),
    [
        ("product:5", ":1:product:5"),
        ("product:5", "shop:3:product:5"),
        ("product:5", "myapp:product:5"),
        ("view//home", "flask_cache_view//home"),
        ("x7kq", ":1:django.contrib.sessions.cached_dbx7kq"),
        (":1:product:5", "product:5"),
        (":1:product:5", ":2:product:5"),
        (":1:product:5", "shop:1:product:5"),
    ],
)
def test_it_suggests_a_live_key_with_another_prefix(wire, ask, run, asked, live):
    wire.set(live, "x")

    assert ask("explain", asked)["similar_keys"] == [live]
    assert f"Present now:\n  {live}" in run("explain", asked)
    assert wire.ask(f"mg {live} h") == "HD h0"
    wire.ask(f"delete {live}")
    assert ask("explain", asked)["similar_keys"] == []


@pytest.mark.parametrize(
    ("asked", "live"),
    [("product:5", "user:5"), ("product:5:html", "product:7:html"), ("k" * 250, ":1:k")],
)
def test_it_suggests_no_other_key(wire, ask, asked, live):
    wire.set(live, "x")
    assert ask("explain", asked)["similar_keys"] == []


@small
@pytest.mark.parametrize("delay", [0, 5])
def test_who_flushed_outlasts_the_history_and_later_flushes(
    cache, wire, wire_of, churn, ask, run, delay
):
    wire.set("k", "x")
    assert wire_of("cron").ask(f"flush_all {delay}") == "OK"
    cache.advance(10)
    wire.get("k")
    cache.advance(10)
    assert wire_of("web1").ask("flush_all") == "OK"
    churn()

    story = ask("explain", "k")

    assert (story["state"], story["history"], story["flush"]["writer"]) == ("flushed", [], "cron")
    assert "flush_all was sent by cron (127.0.0.1:" in run("explain", "k")
    assert ask("explain", "never")["flush"] is None


def test_of_two_flushes_in_a_row_the_one_that_took_the_key_is_named(wire, wire_of, ask):
    wire_of("web1").ask("flush_all")
    wire.set("k", "x")
    wire_of("cron").ask("flush_all")
    wire_of("web2").ask("flush_all")
    assert ask("explain", "k")["flush"]["writer"] == "cron"


def test_flushes_are_logged_but_cannot_fill_the_log(launch, make_wire):
    server = launch("-ltag[cron]:127.0.0.1:0")
    wire = make_wire(server)
    wire.ask("flush_all 60")
    for _ in range(50):
        wire.ask("flush_all")

    server.wait_for_log(r"cron \(127.0.0.1:\d+\) asked for a flush of the cache in 60 s")
    server.stop()
    assert 1 <= server.log.count(") flushed the cache") <= 20
