"""A pool of three nodes, and the commands."""

import json

import click
import pytest
from click.testing import CliRunner

from memglass.commands import COMMANDS
from pool.nodes import Node
from support import memcached
from support.process import free_port


@pytest.fixture
def make_node(make_server, make_wire):
    return lambda **settings: Node(server := make_server(**settings), make_wire(server))


@pytest.fixture
def nodes(make_node):
    return [make_node() for _ in range(3)]


@pytest.fixture
def mortal(launch, make_wire):
    """A node in a process of its own, which can be killed or stopped."""
    return Node(process := launch("-p", free_port()), make_wire(process))


@pytest.fixture
def real_memcached(cleanup, make_wire):
    return Node(process := cleanup.enter_context(memcached.running()), make_wire(process))


@pytest.fixture
def run():
    """`run(nodes, "explain", key)` runs a command, and checks its exit status."""

    def run(nodes, command, *args, status=0, env=None):
        servers = ["--server", ",".join(map(str, nodes))] if nodes else []
        result = CliRunner().invoke(
            click.Group(commands=COMMANDS),
            [command, *servers, *map(str, args)],
            env={"MEMGLASS_USERNAME": None, "MEMGLASS_PASSWORD": None} | (env or {}),
            catch_exceptions=False,
        )
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def ask(run):
    """A command's JSON."""
    return lambda *args, **options: json.loads(run(*args, "--json", **options).stdout)
