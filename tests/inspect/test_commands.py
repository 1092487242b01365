"""What doctor, stats and ping print."""

import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from memglass import _core
from memglass.commands import stats
from memglass.views import units, wording


def flat(text):
    return " ".join(text.split())


def test_doctor_with_nothing_to_report(run):
    assert run("doctor") == "No mistakes seen.\n"
    assert run("doctor", "--json") == "[]\n"


def test_doctor_gives_a_count_an_example_and_the_fix(incident, wire, run):
    wire.set("report:1", "x", exptime=90 * 86400)
    wire.set("report:2", "x", exptime=90 * 86400)

    output = run("doctor")

    overwritten, expired, _heading, _rule = map(flat, output.split("\n\n"))
    assert expired.startswith(
        "expired_on_arrival severity medium report:* 2 times latest: report:2"
    )
    assert overwritten.startswith("blind_overwrite severity high product:*:status 1 time ")
    assert "overwrote what admin had stored" in overwritten
    assert "write with cas. replace would not have stopped this" in overwritten
    assert max(map(len, output.splitlines())) <= 80


def test_every_finding_and_reason_has_its_words():
    assert set(wording.FIXES) == set(_core.FINDINGS)
    assert set(wording.WHY_GONE) == set(_core.REASONS)
    assert {*wording.ERRORS, *wording.REFUSALS} < set(_core.OUTCOMES)


def test_colour_is_for_terminals_that_want_it(incident, run):
    assert "\x1b[" in run("doctor", color=True, env={"NO_COLOR": None})
    assert "\x1b[" not in run("doctor", color=True, env={"NO_COLOR": "1"})
    assert "\x1b[" not in run("doctor")


def test_stats_summary(cache, incident, wire, run):
    for key in (incident, incident, incident, "absent"):
        wire.get(key)
    wire.store("replace", "absent", "x")

    title, *lines = run("stats").splitlines()

    summary = {line[:13].strip(): line[13:] for line in lines}
    assert title.startswith(f"memglass {_core.VERSION} at {cache.option}, up ")
    assert summary["Memory"].endswith(" of 64 MiB (0.0%)")
    assert summary["Items"] == "1 now, 0 evicted, 0 expired unread"
    assert summary["Reads"] == "3 hit, 1 missed, hit ratio 75.0%"
    assert summary["Writes"] == "3 sent, 2 stored, 0 lost a cas race"
    assert summary["Write misses"] == "1 on unknown keys"
    assert summary["Findings"] == "1 blind_overwrite"


def test_stats_in_full(incident, ask, run):
    fields = ask("stats")
    assert (fields["curr_items"], fields["version"]) == (1, _core.PROTOCOL_VERSION)
    assert isinstance(fields["rusage_user"], float)
    assert ask("stats", "settings")["maxbytes"] == 64 << 20
    assert re.search(r"^total_items +2$", run("stats", "--all"), re.MULTILINE)


@pytest.mark.parametrize(
    ("group", "field"),
    [
        ("settings", "maxbytes"),
        ("items", ":number"),
        ("slabs", "total_malloced"),
        ("sizes", "sizes_status"),
        ("conns", ":addr"),
        ("audit", ":delivered"),
    ],
)
def test_stats_groups(incident, run, group, field):
    assert f"{field}  " in run("stats", group)


def test_an_empty_group_says_so_outside_the_listing(cache):
    result = CliRunner().invoke(stats.command, ["items", "--server", cache.location])
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "Nothing to list.\n")


def test_stats_cannot_reset_the_server(incident, wire, run):
    assert "'reset' is not one of" in run("stats", "reset", status=2)
    assert wire.stat("cmd_set") == 2


def test_json_shows_events_as_the_server_sent_them(incident, ask, wire):
    wire.send(f"explain {incident}\r\n")
    state, *events = (json.loads(line.split(" ", 1)[1]) for line in wire.lines())
    printed = ask("explain", incident)
    assert json.dumps(printed.pop("history")) == json.dumps(events)
    assert (list(printed), list(printed["item"])) == (list(state), list(state["item"]))


def test_ping(cache, ask, run):
    assert re.fullmatch(rf"{cache.option} answered in [\d.]+ ms\n", run("ping"))
    assert ask("ping")["version"] == _core.PROTOCOL_VERSION


def test_the_installed_command_finds_its_server_in_the_environment(cache, incident, monkeypatch):
    monkeypatch.setenv("MEMGLASS_SERVER", cache.option)
    command = [sys.executable, "-m", "memglass", "explain", "--json", incident]
    assert json.loads(subprocess.check_output(command))["item"]["writer"] == "cron"


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (-0.001, "0ms"),
        (0.212, "212ms"),
        (0.9999, "1s"),
        (1.54, "1.5s"),
        (59.7, "1m"),
        (252, "4m 12s"),
        (3601, "1h"),
        (3 * 86400 + 7300, "3d 2h"),
    ],
)
def test_durations(seconds, words):
    assert units.duration(seconds) == words


@pytest.mark.parametrize(
    ("length", "words"), [(0, "0 B"), (1023, "1023 B"), (1536, "1.5 KiB"), (64 << 20, "64 MiB")]
)
def test_sizes(length, words):
    assert units.size(length) == words
