"""The signals that the server acts on."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from memglass.server import Server

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)
ALL_SIGNALS = (*STOP_SIGNALS, signal.SIGHUP, signal.SIGUSR2)
# Python runs a signal's handler only once the core's wait has returned.
SIGNAL_LATENCY_SECONDS = 0.1
# What a second stop signal leaves plugins, however far behind they are.
HURRIED_STOP_SECONDS = 5


class Signals:
    """Notes what has been asked for. A server that `has_clients` already finishes its start."""

    def __init__(self, server: Server, *, has_clients: bool) -> None:
        self._server = server
        self._has_clients = has_clients
        self.stop = False
        self.reload = False
        self.restart = False
        for number in ALL_SIGNALS:
            signal.signal(number, self._note)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ALL_SIGNALS)

    def pass_on(self) -> None:
        """While signals are `held`: leave those not yet acted on pending, for the next program."""
        noted = {
            signal.SIGTERM: self.stop,
            signal.SIGHUP: self.reload,
            signal.SIGUSR2: self.restart,
        }
        self.stop = self.reload = self.restart = False
        for number in filter(noted.get, noted):
            signal.raise_signal(number)

    def _note(self, number: int, _: object) -> None:
        if number == signal.SIGHUP:
            self.reload = True
        elif number == signal.SIGUSR2:
            self.restart = True
        elif self.stop:
            self._server.limit_stop(HURRIED_STOP_SECONDS)
        else:
            self.stop = True
            if not (self._has_clients or self._server.addresses):
                # Still starting. Give up now, and a snapshot that was being loaded stays as it is.
                sys.exit(0)


@contextmanager
def held() -> Iterator[None]:
    """A process or a program that is started meanwhile goes on holding them back."""
    signal.pthread_sigmask(signal.SIG_BLOCK, ALL_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ALL_SIGNALS)
