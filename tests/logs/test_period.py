"""`doctor --log` sums up a period, against the time before it."""

import json
import random

import pytest

from logs.lines import START, event, flush, gap
from memglass.logs import tally

NIGHT = ["--since", START + 600, "--until", START + 720]


def business(first=0, last=800):
    """Steady writes, deletes and evictions, and a job that clears some prices every minute."""
    dice = random.Random(first)
    for second in range(first, last):
        for _ in range(dice.randint(2, 4)):
            yield event(second + dice.random(), f"product:{dice.randrange(5000)}:html", size=3000)
        yield event(second, f"cart:{dice.randrange(500)}", "delete", "deleted")
        yield evicted(second, f"product:{dice.randrange(5000)}:html")
        if second % 60 == 30:
            for number in range(120):
                yield event(second, f"price:{number}", "delete", "deleted", writer="cron")


def evicted(seconds, key):
    return event(seconds, key, "evict", "evicted", writer=None, address=None, size=None)


def in_order(*lines):
    return sorted(lines, key=lambda line: line["time"])


@pytest.fixture
def review(run):
    return lambda *args, **options: json.loads(
        run("doctor", "--json", "--log", *args, **options).stdout
    )


def changes(period):
    return {(it["name"], it["measure"], it["amount"] > it["usual"]) for it in period["standouts"]}


def test_a_real_servers_bad_night(make_server, make_wire, run, review):
    names = ("web", "cron", "exporter")
    listen = [f"tag[{name}]:127.0.0.1:0" for name in names]
    server = make_server(
        listen=listen, memory="4m", compression=False, audit={"log": "audit.jsonl"}
    )
    web, cron, exporter = map(make_wire, server.addresses)
    cookies = [random.Random(number).randbytes(16).hex() for number in range(300)]
    for cookie in cookies:
        web.set(f"session:{cookie}", "x" * 500)
        server.advance(2)
    cron.set("yesterday", "v", exptime=2_592_001)
    server.advance(5)
    since = int(server.stats()["time"]) - 2
    for cookie in cookies[:200]:
        cron.ask(f"delete session:{cookie}")
    server.advance(30)
    for number in range(600):
        exporter.set(f"export:{number}:csv", bytes(40_000))
    cron.set("report:1", "v", exptime=1_800_000_000_000)
    assert cron.ask("flush_all") == "OK"
    server.stop()

    period = review("audit.jsonl", "--since", since)
    assert [it["event"]["writer"] for it in period["flushes"]] == ["cron"]
    deletes, evictions = period["bursts"][0], period["bursts"][1]
    assert (deletes["count"], deletes["writers"]) == (200, [{"name": "cron", "amount": 200}])
    assert deletes["families"] == [{"name": "session:*", "amount": 200}]
    assert evictions["writers"][0]["name"] == "exporter"
    assert evictions["written"][0]["name"] == "export:*:csv"
    assert {("exporter", "bytes", True), ("cron", "deletes", True)} <= changes(period)
    assert [(it["finding"], it["severity"]) for it in period["findings"]] == [
        ("far_future", "high")
    ]

    told = run("doctor", "--log", "audit.jsonl", "--since", since, "--fail", status=1).stdout
    words = " ".join(told.split())
    assert "flushed the cache, in audit.jsonl" in words
    assert "of session:* (100%), by cron (100%)" in words
    assert "the most was written by exporter" in words
    assert "Fix: Send a TTL in seconds" in words


def test_a_quiet_night(write, run, review):
    log = write("audit.jsonl", in_order(*business()))
    period = review(log, *NIGHT, "--fail")
    assert [period[name] for name in ("flushes", "bursts", "standouts", "findings")] == [[]] * 4
    assert (period["compared_since"], period["totals"]["deletes"]) == (START, 121 + 240)
    assert "nothing stands out" in run("doctor", "--log", log, *NIGHT).stdout


def test_only_the_period_counts_over_files_of_several_nodes(write, review):
    def race(seconds):
        return event(seconds, f"stock:{seconds}", findings=["stale_fill"])

    files = [
        write("b.jsonl", [race(599), race(650), flush(700), gap(701, 7), flush(721), gap(730, 9)]),
        write("a.jsonl", in_order(*business(650, 800), race(710), race(721))),
        write("a.jsonl.1.gz", in_order(*business(0, 650), flush(100), race(601))),
    ]
    period = review(*files, *NIGHT)
    assert [(it["file"], it["event"]["time"]) for it in period["flushes"]] == [
        ("b.jsonl", START + 700)
    ]
    (group,) = period["findings"]
    assert (group["pattern"], group["count"], group["example"]["key"]) == (
        "stock:*",
        3,
        "stock:710",
    )
    assert period["missed"] == 7


def test_a_writer_falls_silent_and_another_fails(write, review):
    feed = [event(second / 2, f"rate:{second % 30}", writer="feed") for second in range(1200)]
    failures = [event(610 + n / 2, f"page:{n}", outcome="too_large") for n in range(150)]
    period = review(write("audit.jsonl", in_order(*business(), *feed, *failures)), *NIGHT)
    assert changes(period) == {
        ("feed", "writes", False),
        ("rate:*", "writes", False),
        ("web", "errors", True),
        ("page:*", "errors", True),
    }


def test_keys_of_words_form_one_family(write, review):
    dice = random.Random(1)
    names = ("".join(dice.choices("aeiostnrl", k=6)) for _ in range(400))
    purge = [event(650, f"user:{name}:profile", "delete", "not_found") for name in names]
    (burst,) = review(write("audit.jsonl", in_order(*business(), *purge)), *NIGHT)["bursts"]
    assert burst["families"][0] == {"name": "user:*:profile", "amount": 400}
    assert (burst["start"], burst["end"]) == (START + 650, START + 651)


def test_with_no_time_before_bursts_are_still_found(write, run, review):
    log = write("audit.jsonl", in_order(*business(0, 50)))
    period = review(log)
    assert (period["compared_since"], period["standouts"]) == (None, [])
    assert [it["start"] for it in period["bursts"]] == [START + 30]
    assert "no time before it" in run("doctor", "--log", log).stdout


def test_memory_is_bounded_and_no_count_is_lost(write, review, monkeypatch):
    log = write(
        "audit.jsonl", in_order(*business(), *(evicted(650, f"a:{n}") for n in range(3000)))
    )
    exact = review(log, *NIGHT)
    monkeypatch.setattr(tally, "MOST_COUNTS", 500)
    monkeypatch.setattr(tally, "MOST_NAMES", 2)
    coarse = review(log, *NIGHT)
    assert coarse["totals"] == exact["totals"]
    (burst,) = coarse["bursts"]
    assert burst["end"] - burst["start"] > 1
    assert burst["families"][0]["name"] == "other"


def test_a_files_text_stays_text(write, run):
    odd = {"writer": "w\x1b[2J", "findings": ["stampede", "new\x1b"]}
    lines = [event(650, f"k\x1b:{n}", "delete", "deleted", **odd) for n in range(300)]
    log = write("a\x1b.jsonl", [event(0), *lines, flush(651) | {"writer": odd["writer"]}])
    told = run("doctor", "--log", log, *NIGHT).stdout
    assert told.count("w%1B[2J") >= 4
    assert "\x1b" not in told


def test_a_period_that_the_logs_do_not_cover(write, run, review):
    log = write("audit.jsonl", [event(0), event(5), event(800)])
    for beyond in (["--since", START + 900], ["--until", START - 1]):
        assert "The logs run from" in run("doctor", "--log", log, *beyond, status=1).stderr
    assert review(log, *NIGHT)["events"] == 0
    assert "hold no events" in run("doctor", "--log", write("empty", []), status=1).stderr


def test_a_damaged_file_is_named_after_the_answer(write, run):
    files = [write("good", [event(0), flush(1)]), write("notes.txt", b"hello\n")]
    result = run("doctor", "--log", *files, status=1)
    assert "flushed the cache" in result.stdout
    assert "notes.txt: it is not an audit log" in result.stderr


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("audit.jsonl", "is --log missing before 'audit.jsonl'?"),
        ("--until 03:00", "--until needs --log"),
        ("--log audit.jsonl -s localhost", "not both"),
        ("--log audit.jsonl --since 1h --until 2h", "--since is later than --until"),
        ("--log audit.jsonl --since night", "Invalid value for '--since'"),
    ],
)
def test_wrong_options(write, run, args, cause):
    write("audit.jsonl", [event(0)])
    assert cause in run("doctor", *args.split(), status=2).stderr
