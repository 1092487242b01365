"""A recording server with a listener for each writer, real clients, and the commands."""

import json
import os
from contextlib import suppress

import click
import memcache
import pytest
from click.testing import CliRunner
from pymemcache.client.base import Client as Pymemcache

from memglass.commands import COMMANDS
from memglass.testing import RecordingServer
from support.process import unavailable

WRITERS = ["admin", "cron", "web1", "web2"]


class PythonMemcached(memcache.Client):
    """With gets and cas in the shape that the other clients give them."""

    def __init__(self, address):
        super().__init__(["{}:{}".format(*address)], cache_cas=True)

    def gets(self, key):
        return super().gets(key), None

    def cas(self, key, value, _token):
        return super().cas(key, value)


def pylibmc_client(address, binary):
    try:
        import pylibmc
    except ImportError:
        unavailable("pylibmc is not installed")

    class Client(pylibmc.Client):
        def replace(self, *args):
            """In the binary protocol a miss is "Not found", which pylibmc raises."""
            with suppress(pylibmc.NotFound):
                return super().replace(*args)
            return False

    return Client(["{}:{}".format(*address)], binary=binary, behaviors={"cas": True})


LIBRARIES = {
    "pymemcache": lambda address: Pymemcache(address, default_noreply=False, no_delay=True),
    "python-memcached": PythonMemcached,
    "pylibmc-text": lambda address: pylibmc_client(address, binary=False),
    "pylibmc-binary": lambda address: pylibmc_client(address, binary=True),
}


def as_option(address):
    return "{}:{}".format(*address) if isinstance(address, tuple) else str(address)


class Cache(RecordingServer):
    def __init__(self, **settings):
        listeners = [f"tag[{writer}]:127.0.0.1:0" for writer in WRITERS]
        super().__init__(**{"listen": listeners} | settings)

    def door(self, writer):
        """The address of the listener that gives this name to its clients."""
        return self.addresses[WRITERS.index(writer)]

    @property
    def option(self):
        return as_option(self.address)

    def events_of(self, key):
        return [event for event in self.events if event.key == key]

    @property
    def findings(self):
        return [finding for event in self.events for finding in event.findings]


@pytest.fixture
def cache(request):
    """`@pytest.mark.memglass(**settings)` configures it, as it does `memglass_server`."""
    marker = request.node.get_closest_marker("memglass")
    # In LRU order, `evict` can push a small key out with large ones.
    order = {"eviction": "lru"} if "evict" in request.fixturenames else {}
    with Cache(**order | (marker.kwargs if marker else {})) as server:
        yield server


@pytest.fixture
def wire_of(cache, make_wire):
    return lambda writer: make_wire(cache.door(writer))


@pytest.fixture
def wire(cache, make_wire):
    return make_wire(cache)


@pytest.fixture(params=LIBRARIES)
def client_of(request, cache, cleanup):
    """`client_of(writer)` makes a real client. A test that uses it runs once for each library."""

    def connect(writer):
        client = LIBRARIES[request.param](cache.door(writer))
        cleanup.callback(client.disconnect_all)
        return client

    return connect


@pytest.fixture
def run_at():
    """`run_at(address, "explain", key)` runs a command, and checks its exit status."""

    def run(address, command, *args, status=0, env=None, color=False):
        result = CliRunner().invoke(
            click.Group(commands=COMMANDS),
            [command, "--server", as_option(address), *map(str, args)],
            env={"MEMGLASS_USERNAME": None, "MEMGLASS_PASSWORD": None} | (env or {}),
            color=color,
            catch_exceptions=False,
        )
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run


@pytest.fixture
def run(cache, run_at):
    return lambda *args, **options: run_at(cache.address, *args, **options)


@pytest.fixture
def ask(run):
    """A command's JSON."""
    return lambda command, *args: json.loads(run(command, "--json", *args))


@pytest.fixture
def diagnosis(ask):
    """Each finding that `doctor` lists, with its pattern and count."""
    return lambda: [(group["finding"], group["pattern"], group["count"]) for group in ask("doctor")]


@pytest.fixture
def evict(cache, wire_of):
    """`evict(key)` fills the cache until the key has been pushed out."""

    def fill_until_gone(key):
        filler = wire_of("web2")
        for number in range(2000):
            # With values that compress, it would depend on how far the compressor fell behind.
            filler.set(f"filler:{number}", os.urandom(20_000))
            if number % 50 == 0 and cache.events_of(key)[-1].op == "evict":
                return
        pytest.fail(f"{key} was never evicted")

    return fill_until_gone


@pytest.fixture
def churn(wire_of):
    """`churn()` writes other keys until a small cache's history has turned over."""

    def write(count=30_000):
        writer = wire_of("web2")
        writer.send(
            b"".join(b"set noise:%d 0 0 1 noreply\r\nx\r\n" % (n % 999) for n in range(count))
        )
        assert writer.ask("mn") == "MN"

    return write


@pytest.fixture
def incident(wire_of):
    """An operator puts a product on sale, and a scheduled job writes the old status back."""
    key = "product:1001:status"
    admin, cron = wire_of("admin"), wire_of("cron")
    admin.set(key, "on_sale", exptime=3600)
    cron.set(key, "sold_out", exptime=3600)
    return key
