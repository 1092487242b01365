"""One thread for each consumer of events, so that a slow or broken one holds up no other."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from memglass import _core
from memglass.config.core import key_patterns
from memglass.config.model import Feed
from memglass.errors import cause

log = logging.getLogger("memglass")

# How long an idle thread takes to notice a drain or a stop.
POLL_SECONDS = 0.02
# After the time for delivery has run out: to finish the batch in hand, hear of the rest and close.
CLOSE_SECONDS = 1
REPORT_SECONDS = 10


class Sink(Protocol):
    def write(self, lines: bytes) -> None:
        """Deal with a batch of JSON lines."""

    def gap(self, missed: int) -> None: ...

    def close(self) -> None: ...


class EventsLost(Exception):
    """A sink could not deal with the last `count` events of a batch, for a cause it knows."""

    def __init__(self, count: int, reason: str) -> None:
        super().__init__(reason)
        self.count = count


class Tally:
    """Logs a recurring trouble at once, and from then on as a total every few seconds."""

    def __init__(self, message: str) -> None:
        self._message = message
        self._count = 0
        self._due = 0.0

    def add(self, count: int) -> None:
        self._count += count
        if self._count and time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        count, self._count = self._count, 0
        if count:
            self._due = time.monotonic() + REPORT_SECONDS
            log.warning("%s: %d", self._message, count)


class Delivery:
    """A sink is made, called and closed on one thread, so it may hold an SQLite connection."""

    def __init__(self, core: _core.Core, name: str, feed: Feed, make: Callable[[], Sink]) -> None:
        self.name = name
        self._subscription = core.subscribe(
            name,
            key_patterns(feed.keys),
            feed.ops,
            feed.outcomes,
            feed.queue_size,
            feed.overflow == "wait",
        )
        self._missed = Tally(f"{name} fell behind; events missed")
        self._lost = Tally(f"{name} is failing; events lost")
        self._next_failure_report = 0.0
        self._drains: deque[threading.Event] = deque()
        self._deadline: float | None = None

        self._made = threading.Event()
        self._start_error: BaseException | None = None
        self._thread = threading.Thread(
            target=self._run, args=[make], name=f"memglass {name}", daemon=True
        )
        self._thread.start()
        self._made.wait()
        if self._start_error:
            self._thread.join()
            raise self._start_error

    def drain(self, timeout: float) -> None:
        drained = threading.Event()
        self._drains.append(drained)
        if not drained.wait(timeout):
            raise TimeoutError(f"{self.name} has not caught up after {timeout:g} s")

    def begin_stop(self, deadline: float) -> None:
        self._subscription.close()
        self._deadline = deadline

    def finish_stop(self, deadline: float) -> None:
        self._thread.join(deadline + CLOSE_SECONDS - time.monotonic())
        if self._thread.is_alive():
            left = self._discard_queue()
            log.warning("%s did not stop in time; events not delivered: %d", self.name, left)

    def _run(self, make: Callable[[], Sink]) -> None:
        try:
            sink = make()
        except BaseException as error:
            self._start_error = error
            return
        finally:
            self._made.set()

        self._pump(sink)
        self._report_gap(sink, self._discard_queue())
        with self._containing("close"):
            sink.close()
        self._missed.flush()
        self._lost.flush()

    def _pump(self, sink: Sink) -> None:
        while self._deadline is None or time.monotonic() < self._deadline:
            # Read before the pull: an empty queue answers only those who asked before it.
            stopping, drains = self._deadline is not None, len(self._drains)
            if batch := self._subscription.pull(0 if stopping or drains else POLL_SECONDS):
                missed, count, lines = batch
                self._report_gap(sink, missed)
                if count:
                    self._write(sink, count, lines)
                continue
            for _ in range(drains):
                self._drains.popleft().set()
            if stopping:
                return
            self._missed.add(0)
            self._lost.add(0)

    def _write(self, sink: Sink, count: int, lines: bytes) -> None:
        lost = count
        with self._containing("on_events"):
            try:
                sink.write(lines)
                lost = 0
            except EventsLost as error:
                lost = error.count
                raise
        if lost:
            self._subscription.report_lost(lost)
            self._lost.add(lost)
            with self._containing("on_gap"):
                sink.gap(lost)

    def _report_gap(self, sink: Sink, missed: int) -> None:
        if missed:
            self._missed.add(missed)
            with self._containing("on_gap"):
                sink.gap(missed)

    def _discard_queue(self) -> int:
        batches = iter(lambda: self._subscription.pull(0), None)
        return sum(missed + count for missed, count, _ in batches)

    @contextmanager
    def _containing(self, method: str) -> Iterator[None]:
        """Whatever a plugin raises, even SystemExit, its next batch still comes."""
        try:
            yield
        except BaseException as error:
            if method == "close" or time.monotonic() >= self._next_failure_report:
                self._next_failure_report = time.monotonic() + REPORT_SECONDS
                if isinstance(error, EventsLost):
                    log.error("%s", error)
                else:
                    log.exception("%s raised in %s: %s", self.name, method, cause(error))


def stop_all(deliveries: Sequence[Delivery], timeout: float) -> None:
    """Deliver what is pending. All of them share the one timeout."""
    deadline = time.monotonic() + timeout
    for delivery in deliveries:
        delivery.begin_stop(deadline)
    for delivery in deliveries:
        delivery.finish_stop(deadline)
