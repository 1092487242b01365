"""Clients that know what every reply must be. Each has keys of its own, and all share a counter."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from restart.dialects import DIALECTS, Request
from support.wire import Item, Wire

KEYS = 600
PIPELINE = 12
OPS = ["get"] * 5 + ["set", "add", "replace", "append", "cas", "cas", "delete"]
# Within a chunk, in a chain of chunks, in pages, and received straight into pages.
SIZES = [10] * 60 + [300] * 30 + [5000] * 8 + [40_000, 100_000]
COUNTER = b"counter"
WRONG_TOKEN = 2**63


def predict(request, item):
    """The reply, and the key's item afterwards. A token of 0 is one that has not been seen yet."""
    op, _, value, flags, cas = request
    if op == "get":
        return item, item
    is_done = {"set": True, "add": not item, "cas": item and cas == item.cas}.get(op, item)
    if not is_done:
        return False, item
    if op == "append":
        return True, Item(item.value + value, item.flags, 0)
    return True, None if op == "delete" else Item(value, flags, 0)


def agrees(reply, expected):
    if isinstance(reply, Item) and expected and not expected.cas:
        return reply[:2] == expected[:2]
    return reply == expected


class Client:
    def __init__(self, number, address, *, is_lossy):
        self.random = random.Random(number)
        self.dialect = DIALECTS[number % len(DIALECTS)]
        self.address, self.is_lossy = address, is_lossy
        self.reconnects = number % 4 == 3
        # What each key may hold. There is more than one only after a connection was lost.
        self.model = {b"%d:%d" % (number, key): [None] for key in range(KEYS)}
        self.counts = []
        self.replies = 0
        self.longest_wait = 0
        self.wire = None

    def run(self, is_over):
        while not is_over():
            keys = self.random.sample(list(self.model), self.random.randint(1, PIPELINE))
            self.exchange([*map(self.any_request, keys), Request("incr", COUNTER)])
            if self.reconnects:
                self.close()

    def visit_all(self, op):
        keys = list(self.model)
        for start in range(0, KEYS, PIPELINE):
            self.exchange([self.request(op, key) for key in keys[start : start + PIPELINE]])

    def any_request(self, key):
        return self.request(self.random.choice(OPS), key)

    def request(self, op, key):
        if op in ("get", "delete"):
            return Request(op, key)
        size = 5 if op == "append" else self.random.choice(SIZES)
        item, *others = self.model[key]
        token = item.cas if item and item.cas and not others else WRONG_TOKEN
        flags = self.random.getrandbits(32)
        return Request(op, key, self.random.randbytes(size), flags, token * (op == "cas"))

    def exchange(self, requests):
        unanswered, began = list(requests), time.monotonic()
        try:
            self.wire = self.wire or Wire(self.address)
            self.wire.send(b"".join(map(self.dialect.encode, requests)))
            for request in requests:
                self.check(request, self.dialect.decode(self.wire, request))
                unanswered.pop(0)
        except (ConnectionError, EOFError):
            if not self.is_lossy:
                raise
            for request in unanswered:
                if items := self.model.get(request.key):
                    items += [predict(request, item)[1] for item in [*items, None]]
            self.close()
            time.sleep(0.05)
        self.longest_wait = max(self.longest_wait, time.monotonic() - began)

    def check(self, request, reply):
        self.replies += 1
        if request.key == COUNTER:
            assert self.is_lossy or reply is not None, "the counter is lost"
            self.counts += [] if reply is None else [reply]
            return
        possible = self.model[request.key] + [None] * self.is_lossy
        outcomes = [predict(request, item) for item in possible]
        left = [after for expected, after in outcomes if agrees(reply, expected)]
        assert left, f"{request.op} {request.key}: {reply!r:.80}, with {possible!r:.200}"
        self.model[request.key] = [reply] if request.op == "get" else list(dict.fromkeys(left))

    def close(self):
        if self.wire:
            self.wire.close()
        self.wire = None


class Checker:
    """Keeps a server busy during a `with` block, and fails at its end if any reply was wrong.

    If `is_lossy`, keys and connections may be lost, but still no reply may be wrong.
    """

    def __init__(self, address, clients=12, *, is_lossy=False):
        self.address = address
        self.clients = [Client(number, address, is_lossy=is_lossy) for number in range(clients)]
        self._over = threading.Event()
        self._pool = ThreadPoolExecutor(clients)

    def __enter__(self):
        with Wire(self.address) as wire:
            wire.set(COUNTER, "0")
        for client in self.clients:
            client.visit_all("set")
        self._runs = [self._pool.submit(client.run, self._over.is_set) for client in self.clients]
        return self

    def __exit__(self, *_):
        self._over.set()
        self._pool.shutdown()
        try:
            for run, client in zip(self._runs, self.clients, strict=True):
                run.result()
                client.visit_all("get")
        finally:
            for client in self.clients:
                client.close()
        counts = sorted(count for client in self.clients for count in client.counts)
        assert len(set(counts)) == len(counts), "the counter went back"
        if not self.clients[0].is_lossy:
            assert counts == list(range(1, len(counts) + 1)), "a request was run twice"

    @property
    def replies(self):
        return sum(client.replies for client in self.clients)

    @property
    def longest_wait(self):
        return max(client.longest_wait for client in self.clients)
