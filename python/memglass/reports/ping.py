"""Whether a server answers, and how soon."""

import time

from msgspec import Struct

from memglass.client import Client, printable


class Ping(Struct, frozen=True):
    server: str
    version: str
    ms: float


def fetch(client: Client) -> Ping:
    started = time.perf_counter()
    version = printable(client.body(client.ask(b"version"), b"VERSION"))
    return Ping(client.server, version, round((time.perf_counter() - started) * 1000, 3))
