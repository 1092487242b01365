"""The users that every server in these tests knows."""

from support import binary
from support.binary import Status

PASSWORDS = {"shop": "quartz-7Hq2", "cron": "two words:and a colon"}
SHOP_LOGIN = f"shop {PASSWORDS['shop']}"


def text_login(wire, user="shop"):
    wire.set("login", f"{user} {PASSWORDS[user]}")
    return wire


def sasl_login(wire, user="shop"):
    assert binary.ask(wire, binary.login(user, PASSWORDS[user])).status == Status.OK
    return wire
