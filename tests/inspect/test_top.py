"""`memglass top`: its figures, and its screen in a real terminal."""

import os
import pty
import re
import select
import subprocess
import sys
import termios
import threading

import pytest

from memglass.views.tables import shorten
from support.process import wait_until


@pytest.fixture
def traffic(wire_of):
    """Steady load: three hits to each miss, mostly on one key, and web1 writing the most."""
    web, cron, done = wire_of("web1"), wire_of("cron"), threading.Event()
    web.set("hot", "x")

    def load():
        for turn in range(3000):
            reads = ["mg hot q k"] * 30 + [f"mg cold:{turn}:{n} q" for n in range(10)]
            writes = [line for n in range(10) for line in (f"ms row:{turn}:{n} 1 q", "x")]
            web.ask(*reads, *writes, "mn")
            web.lines(until="MN")
            cron.set(f"job:{turn}", "x")
            if done.wait(0.001):
                return

    thread = threading.Thread(target=load)
    thread.start()
    yield
    done.set()
    thread.join()


def test_json(incident, traffic, ask):
    def measured():
        frame = ask("top", "--interval", 0.3)
        return len(frame["writers"]) > 1 and frame["keys"] and frame

    frame = wait_until(measured)

    assert frame["hit_ratio"] == pytest.approx(0.75, abs=0.05)
    rates = frame["per_second"]
    assert rates["writes"] / rates["hits"] == pytest.approx(11 / 30, abs=0.1)
    assert frame["keys"][0]["key"] == "hot"
    assert frame["writers"][0]["writer"] == "web1"
    assert len(frame["keys"]) <= 100
    assert [event["key"] for event in frame["findings"]] == [incident]
    assert frame["limit_bytes"] == 64 << 20


def test_an_idle_server(incident, ask):
    frame = ask("top", "--interval", 0.1)
    assert (frame["hit_ratio"], frame["items"], frame["per_second"]["writes"]) == (None, 1, 0)


def test_once_fits_80_by_24(incident, traffic, run):
    lines = run("top", "--once", "--interval", 0.3, env={"COLUMNS": "80"}).splitlines()

    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert lines[-1].split()[1:] == ["blind_overwrite", "cron", incident]


def test_a_narrow_terminal_keeps_the_first_figures_whole(traffic, run):
    lines = run("top", "--once", "--interval", 0.3, env={"COLUMNS": "50"}).splitlines()

    assert max(map(len, lines)) <= 50
    assert re.match(r"reads/s +[\d,.]+ +hit ratio +[\d.]+% ", lines[2])


def test_in_a_terminal_q_quits_and_restores_it(cache, incident):
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    modes = termios.tcgetattr(terminal)
    drawn = bytearray()

    def shows(text):
        if select.select([keyboard], [], [], 0.1)[0]:
            drawn.extend(os.read(keyboard, 1 << 16))
        return text in drawn

    top = subprocess.Popen(
        [sys.executable, "-m", "memglass", "top", "--server", cache.option],
        stdin=terminal,
        stdout=terminal,
        env={"TERM": "xterm"},
    )
    try:
        wait_until(lambda: shows(b"blind_overwrite"))
        os.write(keyboard, b"q")
        leave_alternate_screen = b"\x1b[?1049l"
        wait_until(lambda: shows(leave_alternate_screen))
        assert top.wait(20) == 0
        assert termios.tcgetattr(terminal) == modes
    finally:
        top.kill()
        top.wait()
        os.close(keyboard)
        os.close(terminal)


def test_ranks_by_bytes_and_by_misses(wire, ask, run):
    export = "reports:quarterly:" + "region-and-currency-" * 5 + "final"
    wire.set(export, bytes(800_000))
    wire.set("hot", "x")
    for turn in range(10):
        wire.get(export)
        wire.ask(*["mg hot q v"] * 300, *["mg gone q"] * 100, f"mg cold:{turn} q", "mn")
        wire.lines(until="MN")

    frame = ask("top", "--interval", 0.1)

    first = {name: frame[name][0] for name in ("keys", "keys_by_bytes", "keys_by_misses")}
    assert [entry["key"] for entry in first.values()] == ["hot", export, "gone"]
    bytes_per_hot_read = first["keys_by_bytes"]["per_second"] / first["keys"]["per_second"]
    assert bytes_per_hot_read == pytest.approx(11 * 800_000 / 3000, rel=0.25)
    output = run("top", "--once", "--interval", 0.1, env={"COLUMNS": "80"})
    assert re.search(r"Most bytes.*Most misses.*\nreports:quar\S*…\S*-final .*iB +gone ", output)


@pytest.mark.parametrize(
    ("text", "width", "shown"),
    [
        ("product:1001", 12, "product:1001"),
        ("product:1001", 9, "prod…1001"),
        ("product:1001", 2, "p…"),
        ("product:1001", 1, "…"),
        ("用户用户用户:12", 9, "用户…:12"),
    ],
)
def test_a_key_loses_its_middle(text, width, shown):
    assert shorten(text, width) == shown
