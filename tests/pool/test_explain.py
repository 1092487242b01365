"""`explain` finds a key in a pool."""

import json
import time

import pytest


def words(result):
    return " ".join(result.stdout.split())


def test_it_says_which_node_has_the_key(nodes, run, ask):
    nodes[1].wire.set("k", "v")
    text = run(nodes, "explain", "k").stdout
    assert text.startswith(f"k is present on {nodes[1]}\n  last written by 127.0.0.1")
    assert text.count(str(nodes[1])) == 1
    assert "!" not in text

    documents = ask(nodes, "explain", "k")
    assert [(it["server"], it["state"]) for it in documents] == list(
        zip(map(str, nodes), ["unknown", "present", "unknown"], strict=True)
    )
    alone = ask(nodes[1:2], "explain", "k")
    assert documents[1].keys() - alone.keys() == {"server"}
    assert documents[1]["history"] == alone["history"]


def test_several_copies_are_a_warning_and_their_histories_merge(nodes, run):
    a, _, c = nodes
    for node, value in [(a, "1"), (c, "22"), (a, "333")]:
        node.wire.set("k", value)
        time.sleep(0.002)
    result = run(nodes, "explain", "k")
    assert result.stdout.startswith(f"k is present on {a}\n")
    assert f"k is present on {c}\n" in result.stdout
    assert "! 2 nodes hold this key, so clients hash it differently" in words(result)
    timeline = [line.split() for line in result.stdout.splitlines() if "stored" in line]
    assert [(row[1], row[5]) for row in timeline] == [(str(a), "1"), (str(c), "2"), (str(a), "3")]

    as_json = run(nodes, "explain", "k", "--json")
    assert len(json.loads(as_json.stdout)) == 3
    assert as_json.stderr.startswith("memglass: warning: 2 nodes hold this key")


def test_a_key_that_is_gone_is_shown_where_it_was_last(nodes, run):
    for node in (nodes[2], nodes[1]):
        node.wire.set("k", "v")
        node.wire.ask("delete k")
        time.sleep(0.002)
    assert run(nodes, "explain", "k").stdout.startswith(f"k was deleted on {nodes[1]}\n")


def test_an_unknown_key_gets_the_suggestions_of_every_node(nodes, run):
    nodes[2].wire.set(":1:user:7", "v")
    text = run(nodes, "explain", "user:7").stdout
    assert text.startswith("user:7 is unknown on 3 nodes\n")
    assert "  :1:user:7\n" in text


@pytest.mark.parametrize(("key", "stored"), [("k", "ms k 1"), ("a b", "ms YSBi 1 b")])
def test_memcached_says_whether_it_has_the_key(nodes, real_memcached, run, key, stored):
    pool = [real_memcached, *nodes]
    assert run(pool, "explain", key).stdout.startswith(f"{key} is unknown on 4 nodes\n")
    assert real_memcached.wire.ask(f"{stored}\r\nx") == "HD"
    assert run(pool, "explain", key).stdout.startswith(f"{key} is present on {real_memcached}\n")
    assert real_memcached.wire.stats()["cmd_get"] == "0"
    assert "is it memglass?" in run([real_memcached], "explain", key, status=1).stderr
