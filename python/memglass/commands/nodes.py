"""How a command asks every node, and what it says of those that give no answer."""

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import click

from memglass.client import Client, ClientError, UnknownCommand
from memglass.commands.options import json_option, opens_pool
from memglass.pool import Pool, interleave

T = TypeVar("T")


class Nodes:
    """The pool as a command sees it. A failure ends the command only if no node is left."""

    def __init__(self, pool: Pool) -> None:
        pool.identify()
        self.pool = pool
        self.several = len(pool.targets) > 1
        self.failed = False
        self._unsaid: dict[str, str] = {}

    def merged(
        self,
        fetch: Callable[[Client], T],
        merge: Callable[[list[T]], T],
        fallback: Callable[[Client], T] | None = None,
    ) -> T:
        """One result for the whole pool. That of a lone server stays as it is."""
        results = list(self.each(fetch, fallback).values())
        return merge(results) if self.several else results[0]

    def each(
        self, fetch: Callable[[Client], T], fallback: Callable[[Client], T] | None = None
    ) -> dict[str, T]:
        """The results by node, of which there is at least one. `fallback` is for memcached."""
        answers = self.pool.ask(fetch, fallback if self.several else None)
        if not answers.results:
            self._unsaid.clear()
            *others, last = {**answers.left_out, **answers.failures}.items()
            for server, error in others:
                self._fail(server, error)
            raise last[1]
        self.note_missing({**answers.left_out, **answers.failures})
        return answers.results

    def note_missing(self, errors: Mapping[str, ClientError]) -> None:
        for server, error in errors.items():
            if isinstance(error, UnknownCommand):
                cause = f"it has no {error.command} command"
                self._unsaid[server] = f"note: {server} is left out: {cause}"
            else:
                self._fail(server, error)

    def follow(self, streams: Mapping[str, Iterator[T]]) -> Iterator[tuple[str, T]]:
        """The entries of every node's stream, for as long as one of them lasts."""
        self.name_the_missing()
        if not self.several:
            yield from ((server, entry) for server in streams for entry in streams[server])
        for server, entry in interleave(streams):
            if isinstance(entry, ClientError):
                self._fail(server, entry)
                self.name_the_missing()
            else:
                yield server, entry

    def name_the_missing(self) -> None:
        while self._unsaid:
            click.echo(f"memglass: {self._unsaid.pop(next(iter(self._unsaid)))}", err=True)

    def _fail(self, server: str, error: ClientError) -> None:
        self.failed = True
        self._unsaid[server] = f"error: {error}"


def asks_nodes(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, which gets `Nodes` and `as_json` from them."""

    @opens_pool
    @functools.wraps(command)
    def run(pool: Pool, **own: Any) -> None:  # noqa: ANN401
        nodes = Nodes(pool)
        try:
            command(nodes, **own)
        finally:
            # After the output, so that it does not scroll away.
            nodes.name_the_missing()
        if nodes.failed:
            sys.exit(1)

    return json_option(run)
