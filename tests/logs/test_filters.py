"""Which events `log` picks, and how it prints them."""

import base64
import json
import random
import time
from datetime import datetime
from pathlib import Path

import pytest

from logs.lines import START, event, flush, gap
from memglass import _core

FORMAT_1 = Path(__file__).with_name("format-1.jsonl")


@pytest.fixture
def shop(write):
    lines = [
        event(0, "user:1"),
        event(10, "user:12", writer="cron", findings=["blind_overwrite"]),
        event(20, "cart:1", "delete", "deleted", value="user:1"),
        event(30, "cron", writer="cron2"),
    ]
    return write("audit.jsonl", lines)


@pytest.mark.parametrize(
    ("filters", "keys"),
    [
        ("", "user:1 user:12 cart:1 cron"),
        ("--key user:1", "user:1"),
        ("--key user:*", "user:1 user:12"),
        ("--key *:?", "user:1 cart:1"),
        ("--key cron --key cart:1", "cart:1 cron"),
        ("--writer cron", "user:12"),
        ("--writer cron --writer cron2", "user:12 cron"),
        ("--op delete", "cart:1"),
        ("--op delete,set --writer web", "user:1 cart:1"),
        ("--finding blind_overwrite", "user:12"),
        ("--finding blind_overwrite --key cart:*", ""),
        (f"--since {START + 10} --until {START + 20}", "user:12 cart:1"),
    ],
)
def test_filters(shop, found, filters, keys):
    assert found(shop, *filters.split()) == keys.split()


@pytest.mark.parametrize(
    "since",
    [
        f"{datetime.fromtimestamp(START + 25):%Y-%m-%d %H:%M:%S}",
        "2023-11-14T22:13:45Z",
        "2023-11-14 22:13:45 UTC",
        "2023-11-15 7:13:45+09:00",
    ],
)
def test_a_date_and_time(shop, found, since):
    assert found(shop, "--since", since) == ["cron"]


def test_times_that_count_from_now(write, found):
    now = time.time() - START
    log = write("a", [event(now - 86400 * 2, "old"), event(now - 5000, "then"), event(now, "new")])
    assert found(log, "--since", "1h") == ["new"]
    assert found(log, "--since", "1h30m", "--until", "10m") == ["then"]
    assert found(log, "--until", "0:00")[0] == "old"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--since", "01/02/2027"], "not '01/02/2027'"),
        (["--until", "2027"], "not '2027'"),
        (["--since", "1m", "--until", "1h"], "--since is later than --until"),
        (["--op", "del"], "the nearest is 'delete'"),
        (["--finding", "lost-update"], "the nearest is 'lost_update'"),
        (["absent"], "does not exist"),
    ],
)
def test_bad_arguments(shop, run, args, cause):
    assert cause in run("log", shop, *args, status=2).stderr


def test_no_match_says_what_the_logs_cover(shop, run):
    result = run("log", shop, "--key", "none")
    assert result.stdout == ""
    assert result.stderr.startswith("No event matches. The logs run from 2023-11-1")


def test_it_prints_as_tail_does_under_each_date(write, run):
    lines = [event(0), gap(1, 1024), flush(86400)]
    printed = run("log", write("a", lines), "--key", "k").stdout.splitlines()
    days = [str(datetime.fromtimestamp(START + seconds).date()) for seconds in (0, 86400)]
    assert [" ".join(line.split()[1:]) or line for line in printed] == [
        days[0],
        "web set k stored 6 B, no ttl",
        "... gap: a lacks 1,024 events here",
        days[1],
        "admin flush_all (every key) flushed",
    ]
    assert run("log", "a", "-H").stdout.splitlines()[1].split()[1:3] == ["a", "web"]


@pytest.mark.parametrize("filters", ["--key other", "--op incr", "--writer nobody"])
def test_a_gap_passes_every_filter_but_time(write, found, filters):
    log = write("a", [event(0), gap(1, 7), gap(9, 8)])
    assert found(log, *filters.split(), "--until", START + 5, field="missed") == [7]


def test_a_log_of_format_1_opens_whole(run, found):
    assert run("log", FORMAT_1, "--json").output == FORMAT_1.read_text()
    assert "! expired_on_arrival" in run("log", FORMAT_1).stdout
    ops = found(FORMAT_1, "-k", 'a"\\\\é€%', field="op")
    assert ops == ["set", "flush_all", "expire", "flush_all", "gap"]
    assert found(FORMAT_1, "-k", "session:abc", "--op", "set") == ["session:abc", None]


def store(keys):
    return b"".join(b"ms %b 1 b q\r\nx\r\n" % base64.b64encode(key) for key in keys)


def test_the_search_finds_what_the_pattern_matches(serve, found):
    pick = random.Random(1)
    pieces = [b"a", b"b", b":", b'"', b"\\", b"%", b"#", b"*", b"\n", b"\xc3", b"\xa9"]
    pieces += [letter.encode() for letter in "é€商\ufffd"]
    keys = list({b"".join(pick.choices(pieces, k=pick.randint(1, 4))): 0 for _ in range(400)})
    log = serve("a", store(keys))
    for key in keys[:150]:
        glob = b"".join(pick.choice([b"*", b"?", *[b"\\%c" % byte] * 5]) for byte in key)
        expected = {_core.as_text(key) for key in keys if _core.Pattern(glob).matches(key)}
        assert set(found(log, "--escaped", "--key", _core.as_text(glob))) == expected, glob


@pytest.mark.parametrize(
    ("key", "patterns", "audit"),
    [
        ("session:abc", ["session:abc", "*:abc", "session:#ba7816bf8f01cfea"], {}),
        ("shop:1:django.contrib.sessions.cacheabc", ["*:1:django.contrib.sessions.cacheabc"], {}),
        ("AIOHTTP_SESSION_abc", ["*_abc"], {}),
        ("token:abc:é:abc", ["tok*:abc:é:abc"], {"redact": ["token:*:*"]}),
    ],
)
def test_a_redacted_key_is_found_by_its_real_name(serve, found, run, key, patterns, audit):
    log = serve("a", store([key.encode(), key.encode() + b"d", key.encode()[:-1]]), **audit)
    assert "#ba7816bf8f01cfea" in found(log)[0]
    for pattern in [key, *patterns]:
        assert found(log, "--key", pattern) == found(log)[:1]
    assert len(found(log, "--key", key[:5] + "*")) == 3
    assert json.loads(run("explain", key, "--log", log, "--json").stdout)["state"] == "present"


def test_a_token_is_found_whether_or_not_the_log_hides_it(serve, found, run):
    token = "Yq7ZkT2vXw9LpB4mRj6YcN8sHd3FgA5eUo1iWt0K"
    for key in (f"laravel_cache:{token}", f"{token}_session", f"api:{token}:{token[::-1]}"):
        for name, audit in (("hidden", {}), ("clear", {"redact": []})):
            log = serve(name + key[:3], store([key.encode(), b"other"]), **audit)
            assert (token in found(log)[0]) == (name == "clear")
            assert found(log, "--key", key) == found(log, "--key", f"*{token}*") == found(log)[:1]
            story = json.loads(run("explain", key, "--log", log, "--json").stdout)
            assert story["state"] == "present"


def test_control_codes_in_a_file_do_not_reach_the_terminal(write, run):
    code = "\x1b[2J\x9b\u202e"
    log = write("a", [event(0, writer=code, value=code), event(1, code)])
    for args in (["log", log], ["log", log, "--json"], ["explain", "k", "--log", log]):
        printed = run(*args).stdout
        assert printed.replace("\n", "").isprintable()
        assert "[2J" in printed
