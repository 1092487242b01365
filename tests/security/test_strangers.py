"""A client that has not logged in can make the server hold very little."""

import pytest

from limits.trial import send_until_closed, trial
from security.accounts import SHOP_LOGIN
from support import binary
from support.binary import Op

BULK = 2**20
UNFINISHED = {
    "get": b"get" + b" key" * (BULK // 4),
    "set": b"set key 0 0 %d\r\n" % BULK + bytes(BULK - 1),
    "ms": b"ms key %d\r\n" % BULK + bytes(BULK - 1),
    "binary set": binary.store(Op.SET, "key", bytes(BULK - 100))[:-1],
    "sasl": binary.login("shop", bytes(BULK))[:-1],
}


@pytest.mark.parametrize("kind", UNFINISHED)
def test_a_large_request_is_not_buffered(auth_file, kind):
    with trial("-Y", auth_file, login=SHOP_LOGIN) as t:
        before = t.server.resident_mib(peak=True)
        for client in t.crowd(50, lambda wire, _: send_until_closed(wire, UNFINISHED[kind])):
            client.result()
        t.settle()
        assert t.stat("buffer_bytes") <= 50 * 16 * 1024
        assert t.server.resident_mib(peak=True) < before + 8


def test_a_thousand_of_the_longest_logins_leave_room_for_a_users_upload(auth_file):
    with trial("-Y", auth_file, login=SHOP_LOGIN) as t:
        for _ in range(1000):
            t.connect().send(b"set login 0 0 16384\r\n" + bytes(16_000))
        t.settle()
        t.control.set("wanted", bytes(1_000_000))
        assert t.control.get("wanted") == bytes(1_000_000)
