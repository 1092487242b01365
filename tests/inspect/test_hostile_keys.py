"""Keys are arbitrary bytes. Wherever they are shown they are inert, and can be recovered."""

import json
import os
import re
from urllib.parse import unquote_to_bytes

import pytest

from support import binary
from support.binary import Op

KEYS = {
    "escape sequence": b"\x1b[2J\x1b]0;owned\x07",
    "forged reply": b'k\r\nEND\r\nEVENT {"op":"set"}',
    "json": b'","writer":"nobody\\',
    "not utf-8": b"\xff\xfe\xc3(\x80",
    "nul and delete": b"a\x00b\x7f",
    "c1 control": "a\x9b31m\x85".encode(),
    "right to left override": "a\u202egpj.exe\u2028".encode(),
    "percent": b"100%25%zz%",
    "rich markup": b"[/bold][red]x:smile:[/]",
    "format string": b"{0}%s{key}",
    "looks like an option": b"--help",
    "250 bytes, all escaped": b"\x01" * 250,
}


@pytest.fixture(params=KEYS)
def key(request, wire_of):
    """A key in the history, with a finding."""
    key = KEYS[request.param]
    for writer in ("admin", "cron"):
        reply = binary.ask(wire_of(writer), binary.store(Op.SET, key, writer))
        assert reply.status == binary.Status.OK
    return key


def test_stays_inert_and_can_be_recovered(cache, key, ask, run):
    shown = cache.events[0].key
    assert unquote_to_bytes(shown) == key
    assert shown.isprintable()
    assert shown.isascii()

    story = ask("explain", "--escaped", "--", shown)
    assert (story["state"], story["key"]) == ("present", shown)
    assert [event["key"] for event in story["history"]] == [shown] * 2
    assert ask("doctor")[0]["example"]["key"] == shown
    assert ask("top", "-n", 0.1)["findings"][0]["key"] == shown

    # With colour on, click strips nothing: every escape that is left must be our own styling.
    explained = run("explain", "--escaped", "--", shown, color=True)
    for output in (explained, run("doctor", color=True), run("top", "-n", 0.1, color=True)):
        assert re.sub(r"\x1b\[\d+m|\n", "", output).isprintable()
        assert shown[:20] in output


def test_an_argument_is_taken_byte_for_byte(wire, ask):
    wire.set(b"caf\xe9", "x")
    assert ask("explain", os.fsdecode(b"caf\xe9"))["state"] == "present"


def test_a_url_encoded_key_is_taken_as_typed(wire, ask, run):
    wire.set("page:a%20b", "x")
    story = ask("explain", "page:a%20b")
    assert (story["state"], story["key"]) == ("present", "page:a%2520b")
    assert "add --escaped" in run("explain", story["key"])


def test_letters_of_any_script_stay_readable(wire, run):
    wire.set("用户:größe", "x")
    assert run("explain", "用户:größe").startswith("用户:größe is present")
    assert json.loads(run("explain", "用户:größe", "--json"))["key"] == "用户:größe"
