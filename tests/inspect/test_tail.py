"""Following events: on the wire, and with `memglass tail` as a process of its own."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from support import binary
from support.process import Process


@pytest.fixture
def follow(cache, cleanup):
    def start(*args):
        command = [sys.executable, "-m", "memglass", "tail", "--server", cache.option, *args]
        process = cleanup.enter_context(Process(command))
        process.wait_for_log("Following")
        return process

    return start


def next_event(follower):
    label, record = follower.line().split(" ", 1)
    assert label == "EVENT"
    return json.loads(record)


def test_prints_events_as_they_happen(follow, wire, wire_of):
    tail = follow("product:*")
    wire.set("other", "x")
    wire.set("product:1", "new", exptime=60)
    wire_of("cron").set("product:1", "old")
    binary.ask(wire_of("web1"), binary.store(binary.Op.REPLACE, "product:\x1b[2J", "x"))
    tail.wait_for_log("not_stored")
    wire.ask("flush_all")
    tail.wait_for_log("flushed")

    assert tail.stop(signal.SIGINT) == 0
    events = [" ".join(line.split()[1:]) for line in tail.log.splitlines() if line[0].isdigit()]
    assert events == [
        "admin set product:1 stored 3 B, ttl 1m",
        "cron set product:1 stored 3 B, no ttl",
        "web1 replace product:%1B[2J not_stored no such key",
        "admin flush_all (every key) flushed",
    ]
    assert "! blind_overwrite: cron" in tail.log


def test_json_lines_and_a_server_that_stops(cache, follow, wire, ask):
    tail = follow("--json")
    wire.set("k", "x")
    event = json.loads(tail.wait_for_log(r"\{.*\}\n")[0])
    assert [event] == ask("explain", "k")["history"]

    cache.stop()

    assert tail.popen.wait(20) == 1
    assert tail.log.endswith("the server closed the connection\n")


def test_ends_quietly_when_its_pipe_closes(cache, wire):
    command = [sys.executable, "-m", "memglass", "tail", "--server", cache.option]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tail:
        assert tail.stderr.readline().startswith(b"Following *")
        tail.stdout.close()
        wire.set("k", "x")
        assert tail.stderr.read() == b""


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("user:*", {"user:1", "user:12", "user:*", "user:1:name"}),
        ("user:?", {"user:1", "user:*"}),
        (r"user:\*", {"user:*"}),
        ("*:name", {"user:1:name"}),
        ("user", set()),
    ],
)
def test_the_server_does_the_filtering(wire, wire_of, pattern, matches):
    follower = wire_of("web1")
    assert follower.ask(f"tail {pattern}") == "OK"
    for key in ("user:1", "user:12", "user:*", "user:1:name", "superuser:1"):
        wire.set(key, "x")
    wire.ask("flush_all")

    assert set(iter(lambda: next_event(follower)["key"], None)) == matches


def test_a_slow_follower_is_told_what_it_skipped_and_paces_nobody(make_server, make_wire):
    server = make_server()
    follower, writer, sent = make_wire(server), make_wire(server), 100_000
    follower.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 256 << 10)
    assert follower.ask("tail") == "OK"

    writer.send(b"".join(b"set key:%d 0 0 1 noreply\r\nx\r\n" % (n % 999) for n in range(sent)))
    assert writer.stat("cmd_set") == sent
    assert writer.stat("audit_waits") == 0

    received = skipped = 0
    while received + skipped < sent:
        label, body = follower.line().split(" ", 1)
        received += label == "EVENT"
        skipped += int(body) if label == "SKIPPED" else 0
    assert received + skipped == sent
    assert min(received, skipped) > 0
    writer.set("caught-up", "x")
    assert next_event(follower)["key"] == "caught-up"


def test_the_command_passes_on_what_was_skipped(follow, churn):
    as_json, for_people = follow("--json"), follow()
    for tail in (as_json, for_people):
        tail.popen.send_signal(signal.SIGSTOP)
    churn(60_000)
    for tail in (as_json, for_people):
        tail.popen.send_signal(signal.SIGCONT)

    assert int(as_json.wait_for_log(r'\{"skipped": (\d+)\}')[1]) > 0
    assert for_people.wait_for_log(r"skipped [\d,]+ events: this reader fell behind")


def test_reads_are_shown_only_to_those_who_ask(cache, follow, wire, wire_of, ask):
    with_reads, without = follow("--reads", "user:*"), follow("user:*")
    web = wire_of("web1")
    wire.set("user:1", "ann", exptime=60)
    web.send("get user:1 other user:2\r\n")
    web.lines()
    wire.ask("delete user:1")
    binary.ask(wire_of("web2"), binary.request(binary.Op.GET, "user:1"))
    wire.ask("flush_all")

    def events(tail):
        tail.wait_for_log("flush_all")
        return [" ".join(line.split()[1:6]) for line in tail.log.splitlines() if line[0].isdigit()]

    assert events(with_reads)[:-1] == [
        "admin set user:1 stored 3",
        "web1 get user:1 hit 3",
        "web1 get user:2 miss no",
        "admin delete user:1 deleted 3",
        "web2 get user:1 miss it",
    ]
    assert "miss  it had been deleted" in with_reads.log
    assert [event.split()[1] for event in events(without)] == ["set", "delete", "flush_all"]
    recorded = [event.op for event in cache.events]
    assert "get" not in recorded + [event["op"] for event in ask("explain", "user:1")["history"]]


def test_a_read_as_json(wire, wire_of):
    wire.set("k", "hello", exptime=60, flags=7)
    follower = wire_of("cron")
    assert follower.ask("tail * r") == "OK"
    wire.ask("mg k")
    wire.ask("mg new N30")

    hit, created, miss = (next_event(follower) for _ in range(3))

    fields = ("op", "outcome", "writer", "flags", "size", "reason")
    assert [hit[name] for name in fields] == ["get", "hit", "admin", 7, 5, None]
    assert hit["ttl"] == pytest.approx(60, abs=10)
    assert created["op"] == "add"
    assert [miss[name] for name in fields] == ["get", "miss", "admin", None, None, "unknown"]
