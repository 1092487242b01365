"""`--audit-log`."""

import json
import resource
import stat
from collections import Counter

import pytest

from serve.helpers import limit, refusal, write_many
from support.process import wait_until


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def keys(path):
    return [event["key"] for event in read(path)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def start(make_server, make_wire, path):
    """`start(**audit)` gives a function that writes a key and waits for the log to have it."""

    def start(**audit):
        server = make_server(audit={"log": path, **audit})
        wire = make_wire(server)

        def write(key):
            wire.set(key, "value")
            server.drain()

        return write

    return start


def test_half_a_million_pipelined_writes_are_all_logged(launch, make_wire, path):
    server = launch("--audit-log", path)
    write_many(make_wire(server), 500_000)
    assert server.stop() == 0
    with path.open("rb") as file:
        writes = Counter(event["key"] for event in map(json.loads, file) if event["op"] == "set")
    assert (len(writes), writes.total()) == (500_000, 500_000)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_filters_and_values(start, path):
    write = start(keys="price:*", value_bytes=3)
    write("price:1")
    write("stock:1")
    assert [(event["key"], event["value"]) for event in read(path)] == [("price:1", "val")]


def test_a_restart_appends_even_after_half_a_line(start, path):
    path.write_bytes(b'{"key":"whole"}\n{"key":"ha')
    start()("next")
    whole, half, new = path.read_bytes().splitlines()
    assert (whole, half, json.loads(new)["key"]) == (b'{"key":"whole"}', b'{"key":"ha', "next")


def test_a_file_that_everyone_can_read_is_pointed_out(start, path, caplog):
    path.touch()
    path.chmod(0o644)
    start()
    assert "every user can read" in caplog.text


def test_rotation_needs_no_signal(start, path):
    write = start()
    write("first")
    rotated = path.rename(path.with_suffix(".1"))
    write("second")
    assert (keys(rotated), keys(path)) == (["first"], ["second"])
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    path.write_bytes(b"")  # logrotate's copytruncate
    write("third")
    assert keys(path) == ["third"]


def test_nothing_is_lost_while_the_new_file_cannot_be_made(start, path, caplog):
    write = start()
    rotated = path.rename(path.with_suffix(".1"))
    path.mkdir()
    write("first")
    write("second")
    path.rmdir()
    write("third")
    assert (keys(rotated), keys(path)) == (["first", "second"], ["third"])
    assert caplog.text.count("cannot reopen") == 1


def test_a_full_disk_is_reported_counted_and_marked(launch, make_wire, path):
    """A limit on the file's size fails a write part of the way, as a full disk does."""
    server = launch("--audit-log", path, preexec_fn=limit(resource.RLIMIT_FSIZE, 20_000))
    wire = make_wire(server)
    write_many(wire, 1000)
    server.wait_for_log("error: cannot write the audit log .*: File too large")
    wait_until(lambda: path.read_text().count('"op":"set"') + wire.stat("audit_missed") == 1000)
    missed = wire.stat("audit_missed")

    rotated = path.rename(path.with_suffix(".1"))
    wire.set("recovered", "value")
    assert server.stop() == 0
    events = read(rotated) + read(path)
    assert sum(event["missed"] for event in events if event["op"] == "gap") == missed
    assert events[-1]["key"] == "recovered"


def test_a_path_that_cannot_be_opened_stops_the_start(tmp_path):
    assert "cannot open the audit log" in refusal("--audit-log", tmp_path / "absent/audit")


@pytest.mark.parametrize("cause", [("--plugin", "absent:Plugin"), ("-s", "absent/socket")])
def test_a_failed_start_leaves_no_new_log_and_keeps_an_old_one(path, cause):
    refusal("--audit-log", path, *cause, cwd=path.parent)
    assert not path.exists()
    path.touch(0o600)
    refusal("--audit-log", path, *cause, cwd=path.parent)
    assert path.exists()
