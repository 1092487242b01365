"""Many files in time order, and files as they are really found."""

import codecs
import gzip
import json
import os
import pty
import random
import subprocess
import tracemalloc
from pathlib import Path

import pytest

from logs.lines import START, event, text_of
from memglass.logs import files, order
from memglass.logs.query import Query
from serve.helpers import COMMAND

LINES = [event(0, "é"), event(1, "b"), event(2, "é")]
CLEAN = text_of(LINES)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 700)


def test_rotated_files_of_several_nodes_come_in_time_order(write, found, small_blocks):
    pick, names, times = random.Random(1), [], []
    for node in "abc":
        for turn, suffix in enumerate([".2.gz", ".1", ""]):
            moments = sorted(round(pick.uniform(0, 300), 3) + 300 * turn for _ in range(200))
            # An expiry is written some time after its deadline.
            lines = [
                event(at - pick.randint(1, 20), "k", "expire") if pick.random() < 0.2 else event(at)
                for at in moments
            ]
            times += [line["time"] for line in lines]
            names.append(write(f"{node}.jsonl{suffix}", lines))
    pick.shuffle(names)
    assert found(*names, field="time") == sorted(times)
    assert found(*names, "--key", "k", field="time") == sorted(times)


def test_lines_of_one_moment_keep_their_order_across_a_rotation(write, found):
    old = write("a.1", [event(0, "z"), event(1, "y")])
    new = write("a", [event(1, "x"), event(1, "w")])
    assert found(new, old, old) == ["z", "y", "x", "w"]


def test_a_clock_that_was_set_back_loses_nothing(write, run, small_blocks):
    log = write("a", [event(at) for at in [*range(1000, 1500), *range(500)]])
    result = run("log", log, "--json")
    assert len(result.stdout.splitlines()) == 1000
    assert "lines came too late to be put in time order" in result.stderr
    assert len(run("log", log, "--json", "--until", START + 9).stdout.splitlines()) == 10


def test_memory_does_not_grow_with_the_log(write, monkeypatch):
    monkeypatch.setattr(order, "HELD_LINES", 1000)
    log = write("a", text_of([event(0)]) * 60_000)
    tracemalloc.start()
    with files.open_logs([log]) as opened:
        assert sum(map(len, order.InTimeOrder(opened, Query()))) == 60_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < Path(log).stat().st_size / 3


SAVED = {
    "torn": CLEAN + CLEAN[:40],
    "torn after the key": CLEAN + CLEAN[:54],
    "unended": CLEAN.rstrip(),
    "zeros": CLEAN + bytes(3_000_000),
    "sparse": bytes(3_000_000) + CLEAN,
    "windows": codecs.BOM_UTF8 + CLEAN.replace(b"\n", b"\r\n"),
    "blank": b"\n" + CLEAN.replace(b"\n", b" \n\n"),
    "gzip": gzip.compress(CLEAN[:100]) + gzip.compress(CLEAN[100:]),
    "respelled": "".join(json.dumps(line, sort_keys=True) + "\n" for line in LINES).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_it_reads_like_a_clean_file(write, run, form):
    for filters in ([], ["--key", "é"]):
        expected = run("log", write("clean", CLEAN), *filters).output
        assert expected.count("é") == 2
        assert run("log", write("a", SAVED[form]), *filters).output == expected


@pytest.mark.parametrize("damage", [CLEAN[:60], b"[1]", b"\xff\xfe\xfd", text_of([event(1e30)])])
def test_a_damaged_line_is_counted(write, run, damage):
    result = run("log", write("a", CLEAN + damage + b"\n" + text_of([event(3)])), "--json")
    assert len(result.stdout.splitlines()) == 4
    assert result.stderr == "memglass: note: passed over 1 damaged line in a\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"memglass: listening\n", "it is not an audit log"),
        (b'{"level":"info"}\n', "it is not an audit log"),
        (json.dumps(LINES[0], indent=2).encode(), "it is not an audit log"),
        (CLEAN.decode().encode("utf-16"), "it is UTF-16; save it as UTF-8"),
        (CLEAN.replace(b"\n", b"\r"), "its lines end in a lone carriage return"),
        (b"\xfd7zXZ\0", "it is packed with xz; pipe it through xzcat"),
        (b"{" * 3_000_000, "it has a line of over 1 MiB"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("filters", [[], ["--op", "set"]], ids=len)
def test_a_file_that_is_no_log_is_named_and_the_rest_read(write, run, content, cause, filters):
    result = run("log", write("odd", content), write("a", CLEAN), "--json", *filters, status=1)
    assert result.stdout == CLEAN.decode()
    assert result.stderr == f"memglass: error: cannot read odd: {cause}\n"


def test_a_gzip_file_that_is_cut_short_gives_what_it_has(write, run):
    result = run("log", write("a", gzip.compress(CLEAN)[:-8]), "--json", status=1)
    assert result.stdout == CLEAN.decode()
    assert result.stderr == "memglass: error: cannot read a: it is cut short\n"


@pytest.mark.parametrize("content", [b"", CLEAN[:30], CLEAN[:30] + b"\n"])
def test_a_log_without_an_event_is_no_error(write, run, content):
    assert run("log", write("a", content), write("b.gz", b"")).stdout == ""


def test_standard_input():
    command = [*COMMAND, "log", "-", "--json"]
    assert subprocess.run(command, input=gzip.compress(CLEAN), capture_output=True).stdout == CLEAN


def test_progress_shows_on_a_terminal(write, cleanup):
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    command = [*COMMAND, "log", write("a", CLEAN), "--json"]
    env = os.environ | {"TERM": "xterm"}
    assert subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=env).stdout == CLEAN
    assert b"100%" in os.read(screen, 1 << 16)
