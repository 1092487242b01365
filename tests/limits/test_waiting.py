"""A connection that waits for events, the budget or a task costs nothing until it is woken."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.process import wait_until

REPORTS = ["keys", "doctor", "top", "size"]


def wake_ups(server):
    """How often the workers have gone to sleep."""
    threads = Path(f"/proc/{server.pid}/task").iterdir()
    statuses = [(thread / "status").read_text() for thread in threads]
    counts = [
        int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.MULTILINE)[1])
        for status in statuses
        if status.startswith("Name:\tworker")
    ]
    assert counts
    return sum(counts)


def falls_asleep(server, tolerated=0):
    """The check for stalled clients comes once a second, so some spell has no wake-up."""

    def sleeps():
        before = wake_ups(server)
        time.sleep(0.3)
        return wake_ups(server) <= before + tolerated

    wait_until(sleeps)


@pytest.mark.parametrize("command", ["tail", "watch mutations"])
def test_a_follower_sleeps_until_there_is_an_event(launch, make_wire, command):
    server = launch("-t", 2)
    follower, writer = make_wire(server), make_wire(server)
    assert follower.ask(command) == "OK"

    for key in ("first", "second"):
        falls_asleep(server)
        writer.set(key, "x")
        assert key in follower.line()


def test_a_follower_misses_no_wake_up(launch, make_wire):
    server = launch("-t", 2)
    follower, writer = make_wire(server), make_wire(server)
    assert follower.ask("tail") == "OK"

    for number in range(200):
        # Around the moment at which it ends its rest and goes to sleep.
        time.sleep(0.003 + number / 100_000)
        writer.set(f"key:{number}", "x")
        assert json.loads(follower.line().removeprefix("EVENT "))["key"] == f"key:{number}"


def test_uploads_sleep_until_the_budget_has_room(launch, make_wire):
    server = launch("-t", 2, "-m", 64, "-o", "stall_timeout=600")
    control, value = make_wire(server), bytes(60_000)
    count = 3 * control.stat("buffer_limit_bytes") // 4 // len(value)
    wires = [make_wire(server) for _ in range(count)]
    for number, wire in enumerate(wires):
        wire.send(b"set key:%d 0 0 %d\r\n%s" % (number, len(value), value))

    falls_asleep(server)
    assert control.stat("bytes_read") < count * len(value)

    for wire in wires[: count // 2]:
        wire.close()
    for wire in wires[count // 2 :]:
        wire.send("\r\n")
    assert {wire.line() for wire in wires[count // 2 :]} == {"STORED"}


def test_replies_that_wait_for_the_budget_all_come_once_they_are_read(launch, make_wire):
    server = launch("-t", 2, "-m", 64, "-o", "stall_timeout=600")
    control, value = make_wire(server), bytes(500_000)
    control.set("large", value)
    wires = [make_wire(server) for _ in range(40)]
    for wire in wires:
        wire.send("get large\r\n" * 20 + "top\r\n")
    wait_until(lambda: control.stat("buffer_bytes") > control.stat("buffer_limit_bytes") / 4)
    # Each looks once a second whether its client has read, and not all at the same moment.
    falls_asleep(server, tolerated=len(wires))

    def read(wire):
        assert all(wire.items()["large"].value == value for _ in range(20))
        return wire.lines()[0].split()[0]

    with ThreadPoolExecutor(len(wires)) as threads:
        assert set(threads.map(read, wires)) == {"TOP"}


def test_replies_keep_their_order_around_tasks(wire):
    lines = [line for report in REPORTS for line in (report, "stats reset", "mn")]
    wire.send("".join(f"{line}\r\n" for line in lines))

    for _ in REPORTS:
        assert {line.split()[0] for line in wire.lines()} <= {"FAMILY", "FINDING", "TOP", "SIZE"}
        assert [wire.line(), wire.line()] == ["RESET", "MN"]


def test_clients_that_leave_while_they_wait_disturb_nobody(server, make_wire, wire):
    for report in REPORTS * 25:
        leaver = make_wire(server)
        leaver.send(f"mn\r\n{report}\r\n")
        leaver.close()
        assert wire.ask("stats reset") == "RESET"
    wait_until(lambda: wire.stat("curr_connections") == 1)
