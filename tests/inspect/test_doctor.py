"""`doctor` in daily use: its order, `--since`, `--fail`, `doctor.expected` and `stats reset`."""

import pytest

from memglass import ConfigError, Server

DAY = 86400


def lose_an_update(wire_of, key):
    first, second = wire_of("web1"), wire_of("web2")
    first.set(key, "1")
    assert first.get(key) == second.get(key)
    first.set(key, "2")
    second.set(key, "2")


def test_the_worst_comes_first(wire, wire_of, ask, run):
    crowd = [wire_of("web1") for _ in range(10)]
    assert not any(page.get("home") for page in crowd)
    for page in crowd:
        page.set("home", "x")
    for number in range(3):
        wire.set(f"report:{number}", "x", exptime=90 * DAY)
    lose_an_update(wire_of, "stock:1")

    order = [("lost_update", "high"), ("expired_on_arrival", "medium"), ("stampede", "low")]
    assert [(group["finding"], group["severity"]) for group in ask("doctor")] == order
    titles = [section.splitlines()[0] for section in run("doctor").split("\n\n")]
    assert titles[:3] == [f"{finding}  severity {severity}" for finding, severity in order]


@pytest.mark.parametrize(
    ("since", "count"), [("30s", 0), ("90", 2), ("10m", 2), ("1h30m", 502), ("9999999d", 1002)]
)
def test_since_counts_only_the_recent_cases(cache, wire, ask, since, count):
    for cases, then in [(500, DAY), (500, 3600), (2, 60)]:
        wire.send(f"set report:1 0 {90 * DAY} 1 noreply\r\nx\r\n" * cases)
        assert wire.ask("mn") == "MN"
        cache.advance(then)

    assert sum(group["count"] for group in ask("doctor", "--since", since)) == count


def test_since_is_close_for_a_steady_stream(cache, wire, ask):
    for _ in range(600):
        wire.set("report:1", "x", exptime=90 * DAY)
        cache.advance(6)
    for minutes in (1, 10, 30):
        (group,) = ask("doctor", "--since", f"{minutes}m")
        assert minutes * 10 - 1 <= group["count"] <= minutes * 17


@pytest.mark.parametrize("since", ["", "ten", "-5m", "10 minutes", "1.5h"])
def test_since_refuses_what_is_no_time(run, since):
    assert "such as 90s, 10m" in run("doctor", "--since", since, status=2)


def test_fail_gives_a_status_for_ci(cache, wire_of, run):
    run("doctor", "--fail")
    lose_an_update(wire_of, "stock:1")
    run("doctor")
    run("doctor", "--fail", status=1)
    run("doctor", "--fail", "--json", status=1)
    cache.advance(601)
    run("doctor", "--fail", "--since", "10m")


@pytest.mark.memglass(doctor={"expected": ["lost_update:*throttle*", "far_future", "*:tmp:*"]})
def test_expected_findings_are_neither_reported_nor_counted(cache, wire, wire_of, diagnosis):
    for key in (":1:throttle_user_7", "tmp:7", "stock:7"):
        lose_an_update(wire_of, key)
    wire.set("report:1", "x", exptime=1_900_000_000_000)

    assert diagnosis() == [("lost_update", "stock:*", 1)]
    assert (wire.stat("findings_lost_update"), wire.stat("findings_far_future")) == (1, 0)
    assert cache.findings == ["lost_update"] * 3 + ["far_future"]


def test_a_reload_applies_expected(cache, wire_of, diagnosis):
    lose_an_update(wire_of, "throttle:1")
    cache.reload(doctor={"expected": ["lost_update:throttle:*"]})
    lose_an_update(wire_of, "throttle:2")
    assert diagnosis() == []


def test_a_misspelt_finding_is_an_error():
    with pytest.raises(ConfigError, match=r"doctor\.expected: .*lost_updates.*lost_update"):
        Server(doctor={"expected": ["lost_updates:*"]})


def test_stats_reset_clears_the_findings(wire, wire_of, diagnosis):
    lose_an_update(wire_of, "stock:1")
    assert wire.ask("stats reset") == "RESET"
    assert diagnosis() == []
    lose_an_update(wire_of, "stock:2")
    assert diagnosis() == [("lost_update", "stock:*", 1)]
