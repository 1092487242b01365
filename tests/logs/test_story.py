"""`explain KEY --log`: a key's story from logs alone."""

import json
import random
from pathlib import Path

import pytest

from logs.lines import START, event, flush, gap

FOUND = {"writer": "cron", "flags": 0, "ttl": 0, "size": 3, "cas": 1, "age": 50}


@pytest.fixture
def story(run):
    return lambda key, *logs: json.loads(run("explain", key, "--json", "--log", *logs).stdout)


def test_it_agrees_with_the_server(make_server, make_wire, run, story):
    server = make_server(audit={"log": "a"}, max_item_size="2k")
    wire, pick = make_wire(server), random.Random(1)
    requests = [
        *(f"{op} KEY 0 {ttl} 1\r\n1" for op in ("set", "add", "replace") for ttl in (0, 900, -1)),
        *(f"{op} KEY 0 0 3000\r\n{'x' * 3000}" for op in ("set", "append")),
        *("delete KEY", "touch KEY 500", "touch KEY -1", "incr KEY 10", "md KEY I"),
        "append KEY 0 0 1\r\n0",
    ]
    keys = [f"k{number}" for number in range(60)]
    for turn in range(300):
        request = pick.choice(requests).replace("KEY", pick.choice(keys))
        wire.ask("flush_all" if turn == 150 else request)
    address = "{}:{}".format(*server.address)
    live = [json.loads(run("explain", key, "--json", "-s", address).stdout) for key in keys]
    server.stop()

    def facts(document):
        item = document["item"]
        return document["state"], item and (item["size"], item["writer"], item["ttl"] > 0)

    assert [facts(story(key, "a")) for key in keys] == list(map(facts, live))
    assert {document["state"] for document in live} >= {"present", "expired", "deleted", "flushed"}


def test_the_story_spans_rotated_files(write, run, story):
    old = write("a.1.gz", [event(0, writer="admin", ttl=3600), event(1, "other")])
    line = event(2, writer="cron", ttl=3600, findings=["blind_overwrite"], previous=FOUND)
    new = write("a", [line, event(602, "other")])
    told = story("k", new, old)
    assert (told["state"], told["time"], told["item"]["ttl"]) == ("present", START + 602, 3000)
    assert [line["writer"] for line in told["history"]] == ["admin", "cron"]

    text = run("explain", "k", "--log", new, "--log", old, env={"MEMGLASS_SERVER": "?:?"}).stdout
    assert text.startswith("k is present where the logs end, at 2023-11-1")
    assert "last written by cron" in text
    assert "! blind_overwrite" in text
    assert "Fix: " in text


def test_an_expiry_that_was_not_logged(write, story):
    told = story("k", write("a", [event(0, ttl=60), event(100, "other")]))
    assert (told["state"], told["left_at"]) == ("expired", START + 60)


def test_a_write_from_before_the_logs_is_known_by_what_found_it(write, story):
    item = story("k", write("a", [event(100, "k", "add", "not_stored", previous=FOUND)]))["item"]
    assert (item["writer"], item["written_at"]) == ("cron", START + 50)


def test_a_key_that_a_restart_took(write, story):
    miss = event(9, "k", "replace", "not_stored", reason="unknown")
    assert story("k", write("a", [event(0), miss]))["state"] == "unknown"


def test_the_order_of_the_file_decides_where_clocks_differ(write, story):
    log = write("a", [event(1.002), event(1.001, "k", "delete", "deleted")])
    assert story("k", log)["state"] == "deleted"


def test_only_a_flush_of_its_own_node_takes_the_key(write, run, story):
    home = write("a.jsonl.1", [event(0), event(10, "other")])
    rotated = write("a.jsonl", [event(11, "other"), flush(50)])
    miss = event(30, "k", "delete", "not_found", reason="unknown")
    elsewhere = write("b.jsonl", [event(5, "other"), flush(20), miss])
    assert story("k", home, elsewhere)["state"] == "present"
    told = story("k", home, elsewhere, rotated)
    assert (told["state"], told["left_at"]) == ("flushed", START + 50)
    assert "flush_all was sent by admin" in run("explain", "k", "--log", home, rotated).stdout


def test_gaps_are_pointed_out(write, run):
    text = run("explain", "k", "--log", write("a", [event(0), gap(1, 1000), gap(2, 24)])).stdout
    assert "! The logs lack 1,024 events" in text


def test_a_key_that_is_not_there(write, run):
    text = run("explain", "k*", "--log", write("a", [event(0, "k1"), flush(1)])).stdout
    assert text.startswith("k* is unknown\n")
    assert text.endswith("`memglass log --key` takes a pattern.\n")


def test_a_log_of_format_1(story):
    log = Path(__file__).with_name("format-1.jsonl")
    assert [story(key, log)["state"] for key in ("b", "session:abc")] == ["expired", "flushed"]


def test_bad_arguments(write, run):
    log = write("a", [])
    assert "the logs hold no events" in run("explain", "k", "--log", log, status=1).stderr
    assert "is --log missing before 'a'?" in run("explain", "k", log, status=2).stderr
    assert "not both" in run("explain", "k", "--log", log, "-s", "./socket", status=2).stderr
    assert "'absent' does not exist" in run("explain", "k", "--log", log, "absent", status=2).stderr
