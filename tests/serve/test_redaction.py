"""`audit.redact`: login cookies and tokens stay out of the audit log."""

import hashlib
import json

import pytest

from memglass import _core
from memglass.config.sources import from_environment
from serve.recorder import Recorder

COOKIE = "k3w9x2m5q8z1c4v7b0n6j3h5g8f2d9s1"
TOKEN = "Yq7ZkT2vXw9LpB4mRj6YcN8sHd3FgA5eUo1iWt0K"
HASH = hashlib.md5(b"a login").hexdigest()


def digest(secret):
    return "#" + hashlib.sha256(secret.encode()).hexdigest()[:16]


@pytest.fixture
def log_of(make_server, make_wire, tmp_path):
    """The audit log's events once each key has been set and deleted."""

    def log_of(written, plugins=(), **audit):
        path = tmp_path / "audit.jsonl"
        server = make_server(audit={"log": path, "value_bytes": 64, **audit}, plugins=list(plugins))
        wire = make_wire(server)
        for key in written:
            wire.set(key, "user=7")
            assert wire.ask(f"delete {key}") == "DELETED"
        server.stop()
        return [json.loads(line) for line in path.read_bytes().splitlines()]

    return log_of


def test_the_login_keys_of_common_frameworks_are_redacted_by_default(log_of):
    prefixes = [
        ":1:django.contrib.sessions.cached_db",
        ":1:django.contrib.sessions.cache",
        "shop:2:django.contrib.sessions.cache",
        "memc.sess.key.",
        "memc.sess.key.lock.",
        "memc.sess.",
        "memc.sess.lock.",
        "_session_id:",
        "shop:_session_id:",
        "rack:session:",
        "session:",
        "wiki:MWSession:",
        "sf2s",
        "sf_s",
        "sess:",
    ]
    secrets = {prefix + "{}": COOKIE for prefix in prefixes}
    secrets |= dict.fromkeys(["AIOHTTP_SESSION_{}", "ci_session:{}", "{}_session"], HASH)
    secrets |= dict.fromkeys(["laravel_cache:{}", "laravel-cache-{}", "api:sk_live_{}:n"], TOKEN)
    events = log_of([form.format(secret) for form, secret in secrets.items()])
    expected = [form.format(digest(secret)) for form, secret in secrets.items()]
    assert [event["key"] for event in events[::2]] == expected
    assert [event["key"] for event in events[1::2]] == expected
    assert not any("value" in event for event in events)
    assert events[0]["size"] == len("user=7")


def test_other_keys_and_plugins_are_left_alone(log_of):
    recorder = Recorder()
    events = log_of(["product:1", f"session:{COOKIE}"], plugins=[recorder])
    assert (events[0]["key"], events[0]["value"]) == ("product:1", "user=7")
    assert (recorder.events[2].key, recorder.events[2].value) == (f"session:{COOKIE}", "user=7")


def test_a_hash_in_another_key_stays_readable(log_of):
    stored, _ = log_of([f"laravel_cache:{HASH}"])
    assert (stored["key"], stored["value"]) == (f"laravel_cache:{HASH}", "user=7")


def test_patterns_add_to_the_default_and_filters_see_the_real_key(log_of):
    written = ["token:a:b", "token:z:b", "session:1", f"shop:{TOKEN}"]
    events = log_of(written, redact=["token:*:*"], keys=["token:a*", "s*"])
    assert [event["key"] for event in events[::2]] == [
        f"token:{digest('a')}:{digest('b')}",
        f"session:{digest('1')}",
        f"shop:{digest(TOKEN)}",
    ]


def test_a_pattern_decides_how_the_keys_that_it_matches_are_hidden(log_of):
    stored, _ = log_of([f"wiki:MWSession:{COOKIE}"], redact="*:MWSession:*")
    assert stored["key"] == f"{digest('wiki')}:MWSession:{digest(COOKIE)}"


def test_patterns_can_come_from_the_environment():
    [given] = from_environment({"MEMGLASS_AUDIT_REDACT": "a:*, b:*"})
    assert given.value == ["a:*", "b:*"]


def test_an_empty_list_turns_it_off(log_of):
    stored, _ = log_of([f"session:{COOKIE}"], redact=[])
    assert (stored["key"], stored["value"]) == (f"session:{COOKIE}", "user=7")


def test_python_can_redact_a_key_as_the_log_does():
    redaction = _core.Redaction([b"session:*"])
    assert redaction.key(b"session:abc") == f"session:{digest('abc')}".encode()
    assert redaction.key(b"product:1") is None
