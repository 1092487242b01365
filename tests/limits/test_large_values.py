"""Values that go from the socket into pages, and from pages to the socket."""

import random
import socket
import struct
import time

import pytest

from limits.dialects import Binary, Meta, Text
from security.certificates import Authority
from support.process import wait_until

PAGE = 16 * 1024
MIB = 2**20
# Around a page, the smallest upload, one read, one step of TLS and one vectored write.
SIZES = [
    edge + step
    for edge in (PAGE, 4 * PAGE - 30, 4 * PAGE, 16 * PAGE, MIB, 2 * MIB)
    for step in (-2, -1, 0, 1)
]


def noise(size, seed=0):
    return random.Random(seed + size).randbytes(size)


@pytest.fixture(params=["tcp", "tls", "unix"])
def connect(request, launch, make_wire, tmp_path):
    flags, options = [], {}
    if request.param == "tls":
        authority = Authority(tmp_path)
        flags, options = authority.flags(), {"tls": authority.context()}
    elif request.param == "unix":
        flags = ["-s", tmp_path / "socket"]
    server = launch("-m", 256, "-I", "16m", *flags)
    return lambda: make_wire(server, **options)


@pytest.mark.parametrize("dialect", [Text, Meta, Binary])
def test_values_of_every_awkward_size_come_back_whole(connect, dialect):
    client = dialect(connect())
    values = {b"%d" % size: noise(size) for size in SIZES}
    for key, value in values.items():
        assert client.store("set", key, value, 7, 0)
        assert not client.store("add", key, value[::-1], 8, 0)

    found = {key: (flags, value) for key, flags, value in client.fetch(list(values))}
    assert found == {key: (7, value) for key, value in values.items()}


def test_an_upload_may_be_cut_anywhere_and_followed_at_once(connect):
    wire, value = connect(), noise(5 * PAGE + 100)
    request = b"set key 0 0 %d\r\n%s\r\n" % (len(value), value)
    line = request.index(b"\n") + 1
    for cut in (line, 4095, 4096, line + PAGE, line + 5 * PAGE, len(request) - 2, len(request) - 1):
        wire.send(request[:cut])
        time.sleep(0.01)
        wire.send(request[cut:] + request + b"get key\r\ndelete key\r\n")
        assert [wire.line(), wire.line()] == ["STORED", "STORED"]
        assert wire.items()["key"].value == value
        assert wire.line() == "DELETED"
    assert wire.stat("buffer_bytes") == 0


def test_large_parts_are_appended_and_prepended(wire):
    value = noise(PAGE + 5)
    wire.set("key", value)
    for size in (PAGE - 5, 1, 300_000, 100, 70_000):
        before, after = noise(size, seed=1), noise(size)
        assert wire.store("append", "key", after) == "STORED"
        assert wire.store("prepend", "key", before) == "STORED"
        value = before + value + after
        assert wire.get("key") == value


def test_an_upload_that_is_longer_than_its_line_says_is_refused(make_wire, server, wire):
    wire.send(b"set key 0 0 500000\r\n" + noise(500_002))
    assert wire.rest() == b"CLIENT_ERROR bad data chunk\r\n"
    assert make_wire(server).get("key") is None


def test_a_stalled_reader_keeps_the_value_that_it_asked_for_and_is_charged_for_it(connect):
    reader, writer, value = connect(), connect(), noise(15 * MIB)
    writer.set("key", value)
    reader.send("mg key v\r\n")
    assert reader.line() == f"VA {len(value)}"

    assert writer.store("append", "key", noise(PAGE)) == "STORED"
    for seed in (1, 2):
        writer.set("key", noise(len(value), seed))
    assert writer.stat("buffer_bytes") > len(value) - PAGE
    assert reader.block(len(value)) == value
    wait_until(lambda: writer.stat("buffer_bytes") == 0)


@pytest.mark.parametrize("vanishes", [False, True])
def test_room_is_made_for_a_huge_value_even_if_its_client_has_gone(launch, make_wire, vanishes):
    server = launch("-m", 32, "-I", "16m")
    control, uploader, value = make_wire(server), make_wire(server), noise(15 * MIB)
    control.send(b"".join(b"set %d 0 0 1 noreply\r\nx\r\n" % n for n in range(700_000)))
    assert control.stat("evictions") > 0
    sets = control.stat("cmd_set")

    uploader.send(b"set huge 0 0 %d\r\n%s\r\n" % (len(value), value))
    if vanishes:
        wait_until(lambda: control.stat("cmd_set") > sets)
        uploader.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        uploader.close()
        wait_until(lambda: control.stat("curr_connections") == 1)
    else:
        assert uploader.line() == "STORED"
    assert int(control.stats("slabs")["total_malloced"]) <= 32 * MIB
    assert control.stat("buffer_bytes") == 0
