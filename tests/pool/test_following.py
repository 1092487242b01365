"""`tail` and the full-screen `top`, while a node dies."""

import json
import os
import pty
import select
import signal
import subprocess

import pytest

from memglass.reports import watch
from memglass.reports.tail import Gap
from serve.helpers import COMMAND
from support.process import Process, wait_until


@pytest.fixture
def follow(cleanup):
    def start(nodes, *args):
        command = [*COMMAND, "tail", "--server", ",".join(map(str, nodes)), *args]
        process = cleanup.enter_context(Process(command))
        process.wait_for_log("Following")
        return process

    return start


def test_tail_goes_on_when_a_node_is_killed(make_node, mortal, follow):
    first, _, last = nodes = [make_node(), mortal, make_node()]
    tail = follow(nodes, "k*")
    for number, node in enumerate(nodes):
        node.wire.set("other", "v")
        node.wire.set(f"k{number}", "v")
        tail.wait_for_log(rf"\d  {node} +127.0.0.1  set +k{number}  stored")

    mortal.server.stop(signal.SIGKILL)
    tail.wait_for_log(f"error: {mortal}: the server closed the connection")
    first.wire.set("k3", "v")
    last.wire.set("k4", "v")
    tail.wait_for(lambda: "k3" in tail.log and "k4" in tail.log)
    assert tail.stop(signal.SIGINT) == 1
    assert tail.log.startswith("Following k* on 3 nodes.")
    assert len(tail.log.splitlines()) == 7


def test_tail_json_has_plain_events(nodes, follow, ask):
    tail = follow(nodes, "--json")
    nodes[2].wire.set("k", "v")
    event = json.loads(tail.wait_for_log(r"\{.*\}\n")[0])
    assert [event] == ask(nodes[2:], "explain", "k")["history"]
    assert tail.stop(signal.SIGINT) == 0


def test_tail_ends_with_its_last_node(nodes, follow):
    tail = follow(nodes)
    for node in nodes:
        node.server.stop()
    assert tail.popen.wait(20) == 1
    assert tail.log.count("closed the connection") == 3


def test_tail_starts_without_a_stopped_node_and_memcached(
    make_node, mortal, real_memcached, follow
):
    node = make_node()
    mortal.server.popen.send_signal(signal.SIGSTOP)
    tail = follow([mortal, real_memcached, node], "--timeout", 0.7)
    tail.wait_for_log(f"{mortal}: no answer within 0.7 s")
    node.wire.set("k", "v")
    tail.wait_for_log("stored")
    assert tail.log.startswith("Following * on 2 nodes.")
    assert tail.stop(signal.SIGINT) == 1


def test_tail_follows_memcached_too(make_node, real_memcached, follow):
    tail = follow([make_node(), real_memcached], "k:*", "--reads", "--json")
    wire = real_memcached.wire
    wire.set("other", "v")
    wire.set("k:é%", "abc", exptime=60)
    wire.ask("add k:é% 0 0 1\r\nx")
    wire.get("k:é%")
    wire.get("k:2")
    tail.wait_for_log('"k:2".*\n')
    events = list(map(json.loads, tail.log.splitlines()[1:]))
    # memcached reports the lookup before a store as a read.
    events = [it for it in events[:-2] if it["op"] != "get"] + events[-2:]
    assert [(it["op"], it["key"], it["outcome"], it["size"]) for it in events] == [
        ("set", "k:é%25", "stored", 3),
        ("add", "k:é%25", "not_stored", 1),
        ("get", "k:é%25", "hit", 3),
        ("get", "k:2", "miss", None),
    ]
    assert events[0]["ttl"] in (59, 60)
    assert tail.stop(signal.SIGINT) == 0


def test_the_lines_of_memcached():
    deleted = watch.entry("ts=1700000000.42 gid=7 type=deleted key=a%3Ab cmd=md clsid=1 size=5")
    assert (deleted.time, deleted.op, deleted.key) == (1700000000.000042, "delete", "a:b")
    assert watch.entry("skipped=12") == Gap(12)
    assert watch.entry("ts=1700000000.42 gid=8 type=conn_new rip=127.0.0.1") is None


def test_top_shows_which_node_is_down(make_node, mortal, cleanup):
    nodes = [make_node(), mortal, make_node()]
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    command = [*COMMAND, "top", "-n", "0.1", "--server", ",".join(map(str, nodes))]
    env = os.environ | {"TERM": "xterm"}
    top = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=env)
    cleanup.enter_context(top)
    cleanup.callback(top.kill)
    shown = bytearray()

    def shows(text):
        if select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 1 << 16))
        return text.encode() in shown

    wait_until(lambda: shows("memglass, 3 nodes"))
    mortal.server.stop(signal.SIGKILL)
    wait_until(lambda: shows(f"No answer from {mortal}"))
    os.write(screen, b"q")
    wait_until(lambda: shows(f"memglass: error: {mortal}"))
    assert top.wait(20) == 1
