"""One thread for each consumer of events, so that a slow or broken one holds up no other."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from memglass import _core, threads
from memglass.audit.backlog import Backlog, Batch
from memglass.config.core import key_patterns
from memglass.config.model import Audit, Feed
from memglass.errors import cause

log = logging.getLogger("memglass")

# How long an idle thread takes to notice a drain or a stop.
POLL_SECONDS = 0.02
# After the time for delivery has run out: to finish the batch in hand, hear of the rest and close.
CLOSE_SECONDS = 1
REPORT_SECONDS = 10
# A stop with no time limit takes a consumer for hung when one call has lasted twice as long as its
# slowest before, within these bounds.
LEAST_PATIENCE_SECONDS = 5
MOST_PATIENCE_SECONDS = 60
STOP_REPORT_SECONDS = 5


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

    def __init__(
        self, core: _core.Core, name: str, feed: Feed, make: Callable[[], Sink], backlog: Backlog
    ) -> None:
        self.name = name
        self.backlog = backlog
        self._make = make
        hidden = feed.redact if isinstance(feed, Audit) else []
        self.subscription = core.subscribe(
            name,
            key_patterns(feed.keys),
            feed.ops,
            feed.outcomes,
            feed.queue_size,
            feed.overflow == "wait",
            _core.Redaction(None if hidden is None else key_patterns(hidden)),
        )
        self._waits = Tally(f"{name} is behind; times that its events began to wait on disk")
        self._waits_tallied = 0
        self._missed = Tally(f"{name} fell behind; events missed")
        self._lost = Tally(f"{name} is failing; events lost")
        self._next_failure_report = 0.0
        self._drains: deque[threads.Event] = deque()
        self._stopping = False
        self._deadline = math.inf
        self._last_progress = 0.0
        self._slowest_call = 0.0
        self._in_hand = 0
        self._start()

    def _start(self) -> None:
        self._pausing = False
        self._made = threads.Event()
        self._start_error: BaseException | None = None
        self._thread = threads.Thread(self._run)
        self._made.wait()
        if self._start_error:
            self._thread.join()
            raise self._start_error

    def drain(self, timeout: float) -> None:
        drained = threads.Event()
        self._drains.append(drained)
        if not drained.wait(timeout):
            raise TimeoutError(f"{self.name} has not caught up after {timeout:g} s")

    def begin_pause(self) -> None:
        """Close the sink after its current call. The events go on queueing, for the next sink."""
        self._last_progress = time.monotonic()
        self._pausing = True

    def finish_pause(self) -> None:
        self._thread.join(self._given_up_at() - time.monotonic())
        if self._thread.is_alive():
            log.warning(
                "%s did not stop in time; events in its last call: %d", self.name, self._in_hand
            )

    def resume(self) -> None:
        self._pausing = False
        if not self._thread.is_alive():
            with self._containing("__init__"):
                self._start()

    def begin_stop(self) -> None:
        self.subscription.close()
        self._last_progress = time.monotonic()
        self._deadline = max(self._deadline, self._last_progress)
        self._stopping = True

    def limit_stop(self, seconds: float) -> None:
        """Have `on_gap` told of whatever is still pending after this long."""
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def finish_stop(self) -> None:
        next_report = time.monotonic() + STOP_REPORT_SECONDS
        while self._thread.is_alive() and time.monotonic() < self._given_up_at():
            self._thread.join(POLL_SECONDS)
            if time.monotonic() >= next_report and (lag := self.subscription.lag()):
                next_report = time.monotonic() + STOP_REPORT_SECONDS
                log.warning("the stop is waiting for %s; events left: %d", self.name, lag)
        if self._thread.is_alive():
            log.warning(
                "%s did not stop in time; events not delivered: %d, and in its last call: %d",
                *(self.name, self.subscription.abandon(), self._in_hand),
            )

    def _given_up_at(self) -> float:
        if self._deadline < math.inf:
            return self._deadline + CLOSE_SECONDS
        patience = min(max(2 * self._slowest_call, LEAST_PATIENCE_SECONDS), MOST_PATIENCE_SECONDS)
        return self._last_progress + patience + CLOSE_SECONDS

    def _run(self) -> None:
        try:
            sink = self._make()
        except BaseException as error:
            self._start_error = error
            return
        finally:
            self._made.set()

        self._pump(sink)
        if self._stopping:
            self._report_gap(sink, self.backlog.abandon())
            self.subscription.abandon()
            self._deliver_next(sink, 0)
        with self._containing("close"):
            sink.close()
        for tally in (self._waits, self._missed, self._lost):
            tally.flush()

    def _pump(self, sink: Sink) -> None:
        while not (self._pausing or (self._stopping and time.monotonic() >= self._deadline)):
            # Read before the pull: an empty queue answers only those who asked before it.
            stopping, drains = self._stopping, len(self._drains)
            if self._deliver_next(sink, 0 if stopping or drains else POLL_SECONDS):
                continue
            for _ in range(drains):
                self._drains.popleft().set()
            if stopping:
                return
            for tally in (self._waits, self._missed, self._lost):
                tally.add(0)

    def _pull(self, timeout: float) -> Batch | None:
        # With no timeout, None must mean that nothing is left.
        if (batch := self.backlog.pull(timeout or None)) or self.backlog.is_open:
            return batch
        return self.subscription.pull(timeout)

    def _deliver_next(self, sink: Sink, timeout: float) -> bool:
        batch = self._pull(timeout)
        if batch is None:
            return False
        missed, self._in_hand, lines = batch
        waits = self.subscription.waits()
        self._waits.add(waits - self._waits_tallied)
        self._waits_tallied = waits

        started = time.monotonic()
        self._report_gap(sink, missed)
        if self._in_hand:
            self._write(sink, self._in_hand, lines)
        self._in_hand, self._last_progress = 0, time.monotonic()
        self._slowest_call = max(self._slowest_call, self._last_progress - started)
        return True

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
            self.subscription.report_lost(lost)
            self._lost.add(lost)
            with self._containing("on_gap"):
                sink.gap(lost)

    def _report_gap(self, sink: Sink, missed: int) -> None:
        if missed:
            self._missed.add(missed)
            with self._containing("on_gap"):
                sink.gap(missed)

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


def stop_all(deliveries: Sequence[Delivery], timeout: float | None) -> None:
    """Deliver what is pending: within `timeout` for all of them, or however long it takes."""
    for delivery in deliveries:
        if timeout is not None:
            delivery.limit_stop(timeout)
        delivery.begin_stop()
    for delivery in deliveries:
        delivery.finish_stop()
