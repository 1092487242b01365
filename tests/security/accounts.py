"""The users that every server in these tests knows."""

import click
from click.testing import CliRunner

from memglass.commands import COMMANDS
from support import binary
from support.binary import Status

PASSWORDS = {"shop": "quartz-7Hq2", "cron": "two words:and a colon", "viewer": "opal-3Xk9"}
SHOP_LOGIN = f"shop {PASSWORDS['shop']}"


def text_login(wire, user="shop"):
    wire.set("login", f"{user} {PASSWORDS[user]}")
    return wire


def run_as(server, user, *args):
    """Run a `memglass` command as this user, or without a login."""
    return CliRunner().invoke(
        click.Group(commands=COMMANDS),
        [*args, "--server", "{}:{}".format(*server.address)],
        env={"MEMGLASS_USERNAME": user, "MEMGLASS_PASSWORD": PASSWORDS.get(user)},
        catch_exceptions=False,
    )


def sasl_login(wire, user="shop"):
    assert binary.ask(wire, binary.login(user, PASSWORDS[user])).status == Status.OK
    return wire
