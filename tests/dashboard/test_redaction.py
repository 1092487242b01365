"""What `audit.redact` hides in the audit log is on no page."""

from hashlib import sha256

import pytest

from dashboard.page import race, words
from memglass.client import Endpoint, Target
from memglass.dashboard.redaction import DEFAULT_PATTERNS, Redactor, fetch_patterns
from memglass.pool import Pool
from support import memcached
from support.process import wait_until

SECRET = "opensesame"
DIGEST = "#" + sha256(SECRET.encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("audit", "prefix"),
    [({}, "session:"), ({}, ":1:django.contrib.sessions.cache"), ({"redact": ["é%:*"]}, "é%:")],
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
