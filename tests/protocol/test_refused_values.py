"""The value of a refused storage request is skipped, or the connection closes. It is never run."""

import pytest

from support import binary
from support.binary import Op
from support.transcript import BAD_FORMAT

BAD_CHUNK = "CLIENT_ERROR bad data chunk"


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("ms k 9 !", BAD_FORMAT),
        ("ms k 9 Tx", "CLIENT_ERROR bad token in command line format"),
        ("set k x 0 9", BAD_FORMAT),
        ("set k x 0 9 surplus", BAD_FORMAT),
        ("SET k 0 0 9", "ERROR"),
        (" set k 0 0 9", "ERROR"),
    ],
)
def test_a_value_of_certain_length_is_skipped(wire, line, error):
    wire.set("kept", "a")
    assert wire.ask(line, "flush_all") == error
    assert wire.get("kept") == b"a"


UNCERTAIN = {
    "a space in the key": ("set my key 0 0 9", "flush_all", BAD_FORMAT),
    "a space, under noreply": ("set my key 0 0 9 noreply", "flush_all", BAD_FORMAT),
    "a space and a number": ("set user 1 0 2 13", "xx\r\nflush_all", BAD_FORMAT),
    "a space in cas": ("cas user 1 0 2 13 77", "xx\r\nflush_all", BAD_FORMAT),
    "a space in ms": ("ms user 0 11 T60", "xxflush_all", "CLIENT_ERROR invalid flag"),
    "a tab after the command": ("set\tk 0 0 9", "flush_all", "ERROR"),
    "a byte order mark": ("\ufeffset k 0 0 9", "flush_all", "ERROR"),
    "a space and a line ending in ms": ("ms a 0 11", "\r\nflush_all", "CLIENT_ERROR invalid flag"),
    "an empty key": ("set  0 0 9", "flush_all", BAD_FORMAT),
    "an empty key in cas": ("cas  0 0 12 1", "xxxflush_all", BAD_FORMAT),
    "an empty key in ms": ("ms  9", "flush_all", BAD_FORMAT),
    "no key": ("set", "flush_all", BAD_FORMAT),
    "no length": ("set k 0 0", "flush_all", BAD_FORMAT),
    "no length in ms": ("ms k T60", "flush_all", BAD_FORMAT),
    "an unreadable length": ("set k 0 0 9.0", "flush_all", BAD_FORMAT),
    "a negative length": ("set k 0 0 -1", "flush_all", BAD_FORMAT),
    "a length past 2 GiB": ("set k 0 0 3000000000", "flush_all", BAD_FORMAT),
    "a length in characters": ("set k 0 0 15", "男男男男男男\r\nflush_all", BAD_CHUNK),
    "a short length in ms": ("ms k 1", "xxxflush_all", BAD_CHUNK),
    "a short length on a bad line": ("set k x 0 1", "xxxflush_all", BAD_FORMAT),
    "a short length that is too large": (
        "set k 0 0 2000000",
        "x" * 2_000_002 + "flush_all",
        "SERVER_ERROR object too large for cache",
    ),
}


@pytest.mark.parametrize("mistake", UNCERTAIN)
def test_a_value_of_uncertain_length_ends_the_connection(server, wire, make_wire, mistake):
    line, value, error = UNCERTAIN[mistake]
    wire.set("kept", "a")
    sender = make_wire(server, timeout=5)

    assert sender.ask(line, value) == error
    assert sender.rest() == b""
    assert wire.get("kept") == b"a"


def test_a_binary_value_is_not_read_as_text(make_server, make_wire):
    wire = make_wire(make_server(protocol="ascii"), timeout=5)
    wire.send(binary.store(Op.SET, "k", "\r\nversion\r\n"))
    assert wire.rest() == b""
