"""Each command, in a pool with a dead node, a stopped one, a memcached, or very many nodes."""

import json
import re
import signal
import threading

import pytest

from pool.nodes import behind_barrier
from support.process import free_port

# A command's words, and how many nodes its JSON accounts for, when each holds the key `k`.
COMMANDS = {
    "ping": len,
    "stats": len,
    "top -n 0.1": lambda top: top["items"],
    "doctor": lambda groups: groups[0]["count"],
    "explain k": lambda stories: sum(story["state"] == "present" for story in stories),
    "keys": lambda families: sum(family["items"] for family in families),
    "delete --pattern k --dry-run": lambda found: found["matched"],
    "size": lambda size: size["nodes"],
    "clients": lambda writers: sum(writer["open"] for writer in writers) // 2,
}
# What memcached has nothing to say to.
MEMGLASS_ONLY = {"size", "doctor", "keys"}

each_command = pytest.mark.parametrize("command", COMMANDS)


def fill(nodes):
    for node in nodes:
        node.wire.set("k", "v")
        node.wire.set("gone", "v", exptime=2_592_001)
    return nodes


@pytest.fixture
def counted(run):
    def count(nodes, command, *args, status=0):
        result = run(nodes, *command.split(), "--json", *args, status=status)
        said = re.sub(r"memglass: warning: \d+ nodes hold this key.*\n", "", result.stderr)
        return COMMANDS[command](json.loads(result.stdout)), said

    return count


@each_command
def test_three_nodes_and_then_one_killed(make_node, mortal, counted, run, command):
    nodes = fill([make_node(), mortal, make_node()])
    assert counted(nodes, command) == (3, "")

    mortal.server.stop(signal.SIGKILL)
    named = f"memglass: error: {mortal}: Connection refused\n"
    assert counted(nodes, command, status=1) == (2, named)
    as_text = run(nodes, *command.split(), status=1)
    assert as_text.stdout.strip()
    assert as_text.stderr == named


@each_command
def test_a_node_that_does_not_answer(make_node, mortal, counted, command):
    nodes = fill([mortal, make_node(), make_node()])
    mortal.server.popen.send_signal(signal.SIGSTOP)
    named = f"memglass: error: {mortal}: no answer within 0.7 s\n"
    assert counted(nodes, command, "--timeout", 0.7, status=1) == (2, named)


@each_command
def test_memcached_gives_what_it_can(make_node, real_memcached, counted, run, command):
    nodes = [*fill([make_node()]), real_memcached, *fill([make_node()])]
    real_memcached.wire.set("k", "v")
    word = command.split()[0]
    note = f"memglass: note: {real_memcached} is left out: it has no {word} command\n"
    assert counted(nodes, command) == ((2, note) if command in MEMGLASS_ONLY else (3, ""))
    assert run(nodes, *command.split()).stdout.strip()


@each_command
def test_no_node_answers(run, command):
    dead = [f"127.0.0.{host}:{free_port()}" for host in (1, 2)]
    result = run(dead, *command.split(), "--json", status=1)
    assert result.stdout == ""
    assert [line.split(": ")[-2] for line in result.stderr.splitlines()] == dead


def test_fifty_nodes_are_asked_at_once(make_node, cleanup, counted):
    nodes = fill([make_node(threads=1, memory="8m") for _ in range(50)])
    for command in COMMANDS:
        assert counted(nodes, command) == (50, "")

    all_asked = threading.Barrier(len(nodes), timeout=20)
    held = [cleanup.enter_context(behind_barrier(node, all_asked)) for node in nodes]
    assert counted(held, "stats", "--timeout", 30) == (50, "")
