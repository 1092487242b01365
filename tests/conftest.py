"""Servers and connections for every test, on loopback and closed afterwards."""

import gc
import signal
from contextlib import ExitStack

import pytest

import memglass

pytest.register_assert_rewrite("support", "restart")

from support import process  # noqa: E402
from support.wire import Wire  # noqa: E402


def pytest_configure():
    """A shell's background job ignores SIGINT, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Slow tests go first, so that a parallel run does not end with one worker still at one."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


def pytest_collection_finish():
    """Spare the garbage collector from scanning every module and test again and again."""
    gc.freeze()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_server(cleanup):
    """`make_server(**settings)` starts an embedded server on a free port."""
    return lambda **settings: cleanup.enter_context(memglass.Server(**{"port": 0} | settings))


@pytest.fixture
def launch(cleanup):
    """`launch(*args, env=None)` starts the `memglass` command on a free port."""
    return lambda *args, **options: cleanup.enter_context(process.launch(*args, **options))


@pytest.fixture
def make_wire(cleanup):
    """`make_wire(target)` connects to a server, a launched process or an address."""

    def make(target, **options):
        return cleanup.enter_context(Wire(getattr(target, "address", target), **options))

    return make


@pytest.fixture
def server(make_server):
    return make_server()


@pytest.fixture
def wire(make_wire, server):
    return make_wire(server)
