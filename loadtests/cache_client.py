"""A pymemcache client that reports each request to Locust, under its outcome."""

import time
from typing import Any, NoReturn

from locust.env import Environment
from locust.exception import LocustError, RescheduleTask
from pymemcache.client.rendezvous import RendezvousHash
from pymemcache.exceptions import MemcacheError

from connection import Connection

# What pymemcache returns for each command, in the protocol's words.
STORE_OUTCOMES = {True: "stored", False: "not_stored"}
CAS_OUTCOMES = {True: "stored", False: "exists", None: "not_found"}
DELETE_OUTCOMES = {True: "deleted", False: "not_found"}


class RequestFailed(RescheduleTask):
    """Already counted as a failure. Locust abandons the task and goes on to the next."""


class CacheClient:
    """One connection to each node in `nodes`: `host:port` or socket paths, with commas between.

    Statistics are grouped by `name` and outcome, such as `product hit` and `product miss`. Only
    an error, or a reply other than `expect`, is a failure.
    """

    def __init__(self, environment: Environment, nodes: str | None) -> None:
        if not nodes:
            raise LocustError("name the cache with -H HOST:PORT")
        self._events = environment.events
        options = environment.parsed_options
        self._clients = {
            node: Connection(node, options) for node in map(str.strip, nodes.split(","))
        }
        # HashClient's placement without HashClient, which reports a dead node's keys as misses.
        self._placement = RendezvousHash(list(self._clients))

    def get(self, key: str, *, name: str, expect: bytes | None = None) -> bytes | None:
        """A miss is never a failure; a value other than `expect` is."""
        value, elapsed = self._call("get", name, key)
        if value is not None and expect is not None and value != expect:
            self.fail("get", name, "wrong value", elapsed)
        self._report("get", f"{name} {'miss' if value is None else 'hit'}", elapsed, value)
        return value

    def gets(self, key: str, *, name: str) -> tuple[bytes, bytes] | tuple[None, None]:
        (value, token), elapsed = self._call("gets", name, key)
        self._report("gets", f"{name} {'miss' if value is None else 'hit'}", elapsed, value)
        return value, token

    def set(
        self, key: str, value: bytes, *, name: str, ttl: int = 0, expect: bool | None = True
    ) -> None:
        self._write("set", name, STORE_OUTCOMES, expect, key, value, ttl)

    def add(
        self, key: str, value: bytes, *, name: str, ttl: int = 0, expect: bool | None = None
    ) -> bool:
        return self._write("add", name, STORE_OUTCOMES, expect, key, value, ttl)

    def replace(
        self, key: str, value: bytes, *, name: str, ttl: int = 0, expect: bool | None = None
    ) -> bool:
        return self._write("replace", name, STORE_OUTCOMES, expect, key, value, ttl)

    def cas(self, key: str, value: bytes, token: bytes, *, name: str, ttl: int = 0) -> bool:
        return self._write("cas", name, CAS_OUTCOMES, None, key, value, token, ttl)

    def delete(self, key: str, *, name: str) -> bool:
        return self._write("delete", name, DELETE_OUTCOMES, None, key)

    def fail(self, command: str, name: str, cause: str, elapsed_us: int | None = None) -> NoReturn:
        """Count a failure, which makes Locust exit non-zero, and abandon the task."""
        self._report(command, f"{name} failed", elapsed_us, failure=cause)
        raise RequestFailed(cause)

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _write(
        self,
        command: str,
        name: str,
        outcomes: dict[Any, str],
        expect: bool | None,
        key: str,
        *arguments: object,
    ) -> bool:
        result, elapsed = self._call(command, name, key, *arguments)
        if expect is not None and result != expect:
            self.fail(command, name, f"{outcomes[result]}, expected {outcomes[expect]}", elapsed)
        self._report(command, f"{name} {outcomes[result]}", elapsed)
        return bool(result)

    def _call(self, command: str, name: str, key: str, *arguments: object) -> tuple[Any, int]:
        node = self._placement.get_node(key)
        send = getattr(self._clients[node], command)
        started = time.perf_counter_ns()
        try:
            result = send(key, *arguments)
        except (MemcacheError, OSError) as error:
            self.fail(command, name, f"{node}: {error!r}", _microseconds_since(started))
        return result, _microseconds_since(started)

    def _report(
        self,
        command: str,
        name: str,
        elapsed_us: int | None,
        value: bytes | None = None,
        failure: str | None = None,
    ) -> None:
        # Locust rounds times to whole units and prints them as integers. In milliseconds, every
        # percentile of a cache would read 0.
        self._events.request.fire(
            request_type=command,
            name=name,
            response_time=elapsed_us,
            response_length=len(value or b""),
            exception=failure,
            context={},
        )


def _microseconds_since(started_ns: int) -> int:
    return (time.perf_counter_ns() - started_ns) // 1000
