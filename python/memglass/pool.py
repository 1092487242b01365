"""Several servers, asked at once. What to ask, and how to merge the answers, is in `reports`."""

import queue
import socket
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from typing import Generic, Self, TypeVar

from memglass.client import Client, ClientError, Endpoint, Target, UnknownCommand
from memglass.reports import stats

T = TypeVar("T")
R = TypeVar("R")

# Beyond this the readers wait, and the servers count what they have to skip.
QUEUED_ENTRIES = 1024


@dataclass
class Answers(Generic[T]):
    """Every node is in one of the three, by its address, and in the pool's order."""

    results: dict[str, T] = field(default_factory=dict)
    failures: dict[str, ClientError] = field(default_factory=dict)
    # Healthy nodes that lack the command, as memcached does.
    left_out: dict[str, UnknownCommand] = field(default_factory=dict)


class Pool:
    """The nodes behind some addresses. Connections are kept until `close`. Threads may share it."""

    def __init__(self, given: Sequence[Target]) -> None:
        self._given = given
        self._idle: defaultdict[Target, deque[Client]] = defaultdict(deque)
        self._instances: dict[Target, str | None] = {}
        # Kept for the next question, so that a silent node costs one wait and not two.
        self._unreachable: dict[Target, ClientError] = {}
        self.targets: list[Target] = []
        self.resolve()

    def resolve(self) -> None:
        """Look the names up again, since the nodes behind a name come and go."""
        nodes: dict[Endpoint, Target] = {}
        for found in at_once(nodes_behind, self._given):
            for address, target in found.result().items():
                nodes.setdefault(address, target)
        self._instances.clear()
        self._unreachable.clear()
        self._keep(nodes.values())

    def identify(self) -> None:
        """Keep only the first address of each server. Only the server can tell which are its."""
        if len(self.targets) < 2:
            return
        asked = self._instances.keys() | self._unreachable.keys()
        unknown = [target for target in self.targets if target not in asked]
        outcomes = at_once(lambda target: self._ask_one(target, stats.fetch_instance), unknown)
        for target, outcome in zip(unknown, outcomes, strict=True):
            try:
                self._instances[target] = outcome.result()
            except ClientError as error:
                self._unreachable[target] = error
        nodes: dict[str | Target, Target] = {}
        for target in self.targets:
            nodes.setdefault(self._instances.get(target) or target, target)
        self._keep(nodes.values())

    def _keep(self, targets: Iterable[Target]) -> None:
        self.targets = list(targets)
        for gone in set(self._idle) - set(self.targets):
            self._disconnect(gone)

    def ask(
        self,
        fetch: Callable[[Client], T],
        fallback: Callable[[Client], T] | None = None,
        among: Container[str] | None = None,
    ) -> Answers[T]:
        """Run `fetch` on every node, and `fallback` on those that lack a command that it sends.

        A second question can be only `among` those that answered, so as not to wait again.
        """

        def fetch_or_fall_back(client: Client) -> T:
            try:
                return fetch(client)
            except UnknownCommand:
                if fallback is None:
                    raise
                return fallback(client)

        self.identify()
        targets = [it for it in self.targets if among is None or str(it.endpoint) in among]
        outcomes = at_once(lambda target: self._ask_one(target, fetch_or_fall_back), targets)
        answers = Answers[T]()
        for target, outcome in zip(targets, outcomes, strict=True):
            server = str(target.endpoint)
            try:
                answers.results[server] = outcome.result()
            except UnknownCommand as error:
                answers.left_out[server] = error
            except ClientError as error:
                answers.failures[server] = error
        return answers

    def _ask_one(self, target: Target, fetch: Callable[[Client], T]) -> T:
        if error := self._unreachable.pop(target, None):
            raise error
        try:
            client = self._idle[target].pop()
        except IndexError:
            client = target.connect()
        try:
            result = fetch(client)
        except UnknownCommand:
            self._idle[target].append(client)
            raise
        except BaseException:
            client.close()  # The rest of a reply may still be on its way.
            raise
        self._idle[target].append(client)
        return result

    def _disconnect(self, target: Target) -> None:
        for client in self._idle.pop(target, ()):
            client.close()

    def close(self) -> None:
        for target in list(self._idle):
            self._disconnect(target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def nodes_behind(target: Target) -> dict[Endpoint, Target]:
    """By address, so that a node that is given twice, or by two names, counts once."""
    name, port = target.endpoint.location, target.endpoint.port
    try:
        found = socket.getaddrinfo(name, port, type=socket.SOCK_STREAM) if port else []
    except (OSError, UnicodeError):
        found = []  # Connecting fails too, and names the cause.
    addresses = {ip_address(address[0]) for *_, address in found}
    # A host with an address of each kind, such as localhost, is still one node.
    kinds = (sorted(filter(lambda it: it.version == kind, addresses), key=int) for kind in (4, 6))
    endpoints = [Endpoint(str(address), port) for address in max(kinds, key=len)]
    if len(endpoints) < 2:
        return {next(iter(endpoints), target.endpoint): target}
    return {endpoint: replace(target, endpoint=endpoint, name=name) for endpoint in endpoints}


def at_once(work: Callable[[T], R], inputs: Sequence[T]) -> list[Future[R]]:
    """Not an executor, whose threads would hold up Ctrl-C until the slowest node has answered."""

    def settle(future: Future[R], argument: T) -> None:
        try:
            future.set_result(work(argument))
        except BaseException as error:
            future.set_exception(error)

    futures = [Future[R]() for _ in inputs]
    if len(inputs) == 1:
        settle(futures[0], inputs[0])
    else:
        for arguments in zip(futures, inputs, strict=True):
            threading.Thread(target=settle, args=arguments, daemon=True).start()
    return futures


def interleave(streams: Mapping[str, Iterator[T]]) -> Iterator[tuple[str, T | ClientError]]:
    """The entries of endless streams as they arrive, and the error that ends each."""
    arrivals: queue.Queue[tuple[str, T | ClientError]] = queue.Queue(QUEUED_ENTRIES)

    def relay(server: str) -> None:
        try:
            for entry in streams[server]:
                arrivals.put((server, entry))
        except ClientError as error:
            arrivals.put((server, error))

    for server in streams:
        threading.Thread(target=relay, args=[server], daemon=True).start()
    running = len(streams)
    while running:
        server, entry = arrivals.get()
        running -= isinstance(entry, ClientError)
        yield server, entry
