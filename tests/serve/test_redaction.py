"""`audit.redact`: login cookies stay out of the audit log."""

import hashlib
import json

import pytest

from memglass import _core
from serve.recorder import Recorder

COOKIE = "k3w9x2m5q8z1c4v7b0n6j3h5g8f2d9s1"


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
    shown = {
        ":1:django.contrib.sessions.cached_db": None,
        ":1:django.contrib.sessions.cache": None,
        "shop:2:django.contrib.sessions.cache": digest("shop") + ":2:django.contrib.sessions.cache",
        ":10:django.contrib.sessions.cache": digest(":10:") + "django.contrib.sessions.cache",
        "memc.sess.key.": None,
        "memc.sess.key.lock.": None,
        "memc.sess.": None,
        "memc.sess.lock.": None,
        "_session_id:": None,
        "shop:_session_id:": digest("shop:") + "_session_id:",
        "rack:session:": None,
        "session:": None,
        "wiki:MWSession:": digest("wiki") + ":MWSession:",
        "sf2s": None,
    }
    events = log_of([prefix + COOKIE for prefix in shown])
    expected = [(instead or prefix) + digest(COOKIE) for prefix, instead in shown.items()]
    assert [event["key"] for event in events[::2]] == expected
    assert [event["key"] for event in events[1::2]] == expected
    assert not any("value" in event for event in events)
    assert events[0]["size"] == len("user=7")


def test_other_keys_and_plugins_are_left_alone(log_of):
    recorder = Recorder()
    events = log_of(["product:1", f"session:{COOKIE}"], plugins=[recorder])
    assert (events[0]["key"], events[0]["value"]) == ("product:1", "user=7")
    assert (recorder.events[2].key, recorder.events[2].value) == (f"session:{COOKIE}", "user=7")


def test_patterns_replace_the_default_and_filters_see_the_real_key(log_of):
    events = log_of(
        ["token:a:b", "token:z:b", "session:1"], redact=["token:*:*"], keys=["token:a*", "s*"]
    )
    assert [event["key"] for event in events[::2]] == [
        f"token:{digest('a')}:{digest('b')}",
        "session:1",
    ]


def test_an_empty_list_turns_it_off(log_of):
    stored, _ = log_of([f"session:{COOKIE}"], redact=[])
    assert (stored["key"], stored["value"]) == (f"session:{COOKIE}", "user=7")


def test_python_can_redact_a_key_as_the_log_does():
    redaction = _core.Redaction([b"session:*"])
    assert redaction.key(b"session:abc") == f"session:{digest('abc')}".encode()
    assert redaction.key(b"product:1") is None
