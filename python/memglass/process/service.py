"""Run one server as the whole process, from the fork to the exit status."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from memglass.config.model import Config
from memglass.config.sources import Sources
from memglass.errors import ConfigError, cause
from memglass.process import privileges
from memglass.process.console import log
from memglass.process.daemon import Daemon, pid_file
from memglass.server import Server

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)
# Python runs a signal's handler only once the core's wait has returned.
SIGNAL_LATENCY_SECONDS = 0.1
EXIT_GRACE_SECONDS = 1
# What a second stop signal leaves plugins, however far behind they are.
HURRIED_STOP_SECONDS = 5


class Signals:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.stop = False
        self.reload = False
        for number in STOP_SIGNALS:
            signal.signal(number, self._on_stop)
        signal.signal(signal.SIGHUP, self._on_reload)

    def _on_stop(self, *_: object) -> None:
        first, self.stop = not self.stop, True
        if first and not self._server.addresses:
            # Still starting. Give up now, and a snapshot that was being loaded stays as it is.
            sys.exit(0)
        if not first:
            self._server.limit_stop(HURRIED_STOP_SECONDS)

    def _on_reload(self, *_: object) -> None:
        self.reload = True


def serve(config: Config, sources: Sources, no_effect: list[str]) -> None:
    if no_effect:
        options = ", ".join(dict.fromkeys(no_effect))
        log.info("these options tune memcached's internals and have no effect: %s", options)
    daemon = Daemon() if config.daemon else None
    server = Server.for_process(config, sources)
    signals = Signals(server)
    if config.plugins:
        # Last, so that a plugin can sit in the working directory but shadow nothing.
        sys.path.append(str(Path.cwd()))

    status = 1
    try:
        with ExitStack() as until_exit:
            server.start(once_bound=lambda: set_up_process(config))
            try:
                if config.pid_file:
                    until_exit.enter_context(pid_file(config.pid_file))
                log.info("listening on %s", server.describe())
                if daemon:
                    # As in memcached: -v keeps the log, and -r the place for core dumps.
                    daemon.detach(
                        keep_output=config.verbosity > 0, keep_directory=config.core_dumps
                    )
                run(server, signals)
            finally:
                server.stop()
        status = 0
    finally:
        exit_soon(status)


def set_up_process(config: Config) -> None:
    after_root: list[Callable[[], None]] = []
    if config.core_dumps:
        after_root.append(privileges.prepare_core_dumps())
    if config.lock_memory:
        after_root.append(privileges.prepare_memory_lock())
    if config.run_as:
        privileges.become(config.run_as)
    for step in after_root:
        step()


def run(server: Server, signals: Signals) -> None:
    while not (signals.stop or server.wait(SIGNAL_LATENCY_SECONDS)):
        if signals.reload:
            signals.reload = False
            reload(server)


def reload(server: Server) -> None:
    try:
        server.reload()
    except (ConfigError, OSError) as error:
        log.error("SIGHUP changed nothing: %s", cause(error))
    else:
        log.info("SIGHUP: the configuration, password and TLS files have been read again")


def exit_soon(status: int) -> None:
    """Python waits at exit for every thread, and a plugin may have left one running."""
    if threading.active_count() > 1:
        deadline = threading.Timer(EXIT_GRACE_SECONDS, os._exit, [status])
        deadline.daemon = True
        deadline.start()
