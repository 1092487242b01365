"""What `audit.redact` hides in the audit log is on no page."""

from hashlib import sha256

import pytest

from dashboard.page import race, words
from memglass.client import Endpoint, Target
from memglass.dashboard.redaction import DEFAULT_PATTERNS, Redactor, fetch_patterns
from memglass.pool import Pool
from memglass.reports.findings import FindingGroup
from memglass.reports.remedies import with_remedies
from serve.recorder import Recorder
from support import memcached
from support.process import wait_until

SECRET = "opensesame"
DIGEST = "#" + sha256(SECRET.encode()).hexdigest()[:16]
TOKEN = "Yq7ZkT2vXw9LpB4mRj6YcN8sHd3FgA5eUo1iWt0K"


@pytest.mark.parametrize(
    ("audit", "prefix"),
    [
        ({}, "session:"),
        ({}, ":1:django.contrib.sessions.cache"),
        ({}, "AIOHTTP_SESSION_"),
        ({"redact": ["é%:*"]}, "é%:"),
        ({"redact": ["é%:*"]}, "ci_session:"),
    ],
)
def test_a_hidden_key_is_nowhere(make_page, make_server, make_wire, audit, prefix):
    server = make_server(audit=audit | {"value_bytes": 100})
    key = prefix + SECRET
    race(wire := make_wire(server), make_wire(server), key.encode())
    page = make_page(server)

    def is_hot():
        for _ in range(200):
            wire.get(key)
        page.poll_everything()
        return DIGEST in page.panel("hot")

    wait_until(is_hot)
    assert DIGEST in page.panel("findings")
    found = page.search(key)
    assert f"{DIGEST} present" in words(found.text)
    for shown in (page.source(), found.text, found.request.url):
        assert SECRET not in shown
        assert "the-value" not in shown


def test_a_similar_key_is_hidden_and_so_is_what_led_to_it(make_page, make_server, make_wire):
    server = make_server(audit={"redact": [":1:token:*"]})
    make_wire(server).set(f":1:token:{SECRET}", "x")
    found = make_page(server).search(f"token:{SECRET}")
    assert f":1:token:{DIGEST}" in found.text
    assert SECRET not in found.text + found.request.url


def test_a_family_that_spells_out_a_secret_gets_a_star(make_page, make_server, make_wire):
    server = make_server(families={"one": [f"session:{SECRET}"]})
    race(make_wire(server), make_wire(server), f"session:{SECRET}".encode())
    page = make_page(server)
    assert "one session:* " in page.panel("families")
    assert SECRET not in page.source()


@pytest.mark.parametrize("token", [TOKEN, "qZkTvXwLp7BmRjYcNsH", "q7ZkT-vXwLp_BmRjY-cNsHd"])
def test_a_token_is_in_no_learned_pattern(make_page, make_server, make_wire, token):
    server = make_server()
    wire = make_wire(server)
    race(wire, make_wire(server), f"quota:{token}:today".encode())
    page = make_page(server)

    def has_a_family():
        for number in range(100):
            wire.set(f"quota:{token}:day{number}", "1")
        page.poll_everything()
        return "quota:" in page.panel("families")

    wait_until(has_a_family)
    assert "vXw" not in page.source() + page.search(f"quota:{token}:today").text


@pytest.mark.parametrize(
    ("keys", "is_shown"),
    [
        (("rack:session:*", "*_session", "laravel_cache:*"), True),
        (("page:1", f"session:{SECRET}"), False),
        (("page:1", f"laravel_cache:{TOKEN}"), False),
        ((r"caf%C3%A9\?:1",), False),
    ],
)
def test_a_rule_is_shown_only_if_its_keys_are(keys, is_shown):
    [group] = with_remedies([FindingGroup("far_future", "page:*", 1, None, rule_keys=keys)])
    shown = Redactor([("café\\?:*".encode(),)]).finding(group)
    assert group.remedy
    assert (shown.remedy, shown.rule_keys) == ((group.remedy, keys) if is_shown else (None, ()))


@pytest.mark.parametrize(("pattern", "shown"), [(f"*:{SECRET}", "app:session:*"), ("app:*",) * 2])
def test_a_findings_pattern_changes_only_if_it_has_its_examples_secret(
    make_server, make_wire, pattern, shown
):
    server = make_server(plugins=[recorder := Recorder()])
    make_wire(server).set(f"app:session:{SECRET}", "x")
    server.drain()
    group = FindingGroup("far_future", pattern, 1, recorder.events[0])
    assert Redactor([DEFAULT_PATTERNS]).finding(group).pattern == shown


def test_nothing_is_hidden_if_the_server_hides_nothing(make_page, make_server, make_wire):
    server = make_server(audit={"redact": []})
    make_wire(server).set(f"session:{SECRET}", "x")
    assert f"session:{SECRET} present" in words(make_page(server).search(f"session:{SECRET}").text)


def test_one_nodes_patterns_cover_the_pool_even_when_it_is_down(make_page, make_server, make_wire):
    strict, lax = make_server(audit={"redact": ["api:*"]}), make_server(audit={"redact": []})
    race(make_wire(lax), make_wire(lax), f"api:{SECRET}".encode())
    page = make_page(strict, lax)
    strict.stop()
    page.poll_everything()
    for shown in (page.source(), page.search(f"api:{SECRET}").text):
        assert DIGEST in shown
        assert SECRET not in shown


def test_where_nodes_disagree_the_whole_key_is_hidden():
    hidden = Redactor([(b"left:*",), (b"*:right",)]).key("left:right")
    assert hidden == "#" + sha256(b"left:right").hexdigest()[:16]


def test_a_server_that_does_not_say_gets_the_defaults():
    with memcached.running() as other, Pool([Target(Endpoint(*other.address), 5)]) as pool:
        assert list(pool.ask(fetch_patterns).results.values()) == [DEFAULT_PATTERNS]
