"""Run one server as the whole process, from the fork to the exit status."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from memglass import _core
from memglass.config.model import Config
from memglass.config.sources import Sources
from memglass.errors import ConfigError, cause
from memglass.inheritance import Estate, Inheritance
from memglass.process import privileges
from memglass.process.console import log
from memglass.process.daemon import Daemon, pid_file, remove_pid_file
from memglass.process.restart import Restarter
from memglass.process.signals import SIGNAL_LATENCY_SECONDS, Signals
from memglass.process.trial import rehearse
from memglass.server import Server

EXIT_GRACE_SECONDS = 1


def serve(
    config: Config, sources: Sources, no_effect: list[str], inheritance: Inheritance | None
) -> None:
    if no_effect:
        options = ", ".join(dict.fromkeys(no_effect))
        log.info("these options tune memcached's internals and have no effect: %s", options)
    if config.plugins:
        # Last, so that a plugin can sit in the working directory but shadow nothing.
        sys.path.append(str(sources.directory))
    status = 1
    try:
        if inheritance and inheritance.predecessor is None:
            rehearse(config, Estate(inheritance))
        else:
            start_and_run(config, sources, inheritance)
        status = 0
    finally:
        exit_soon(status)


def start_and_run(config: Config, sources: Sources, inheritance: Inheritance | None) -> None:
    daemon = Daemon() if config.daemon and not inheritance else None
    server = Server.for_process(config, sources, Estate(inheritance))
    signals = Signals(server, has_clients=inheritance is not None)
    restarter = Restarter(server, sources, signals, inheritance)
    with ExitStack() as until_exit:
        until_exit.callback(restarter.close)
        server.start(once_bound=lambda: set_up_process(config))
        try:
            if config.pid_file:
                until_exit.enter_context(pid_file(config.pid_file))
            if inheritance:
                if inheritance.pid_file and Path(inheritance.pid_file) != config.pid_file:
                    remove_pid_file(Path(inheritance.pid_file))
                log.info("SIGUSR2: restarted as memglass %s", _core.VERSION)
            log.info("listening on %s", server.describe())
            # As in memcached: -r keeps the place for core dumps, and -v the log.
            if config.daemon and not config.core_dumps:
                os.chdir("/")
            if daemon:
                daemon.detach(keep_output=config.verbosity > 0)
            run(server, signals, restarter)
        finally:
            server.stop()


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


def run(server: Server, signals: Signals, restarter: Restarter) -> None:
    while not (signals.stop or server.wait(SIGNAL_LATENCY_SECONDS)):
        if signals.reload:
            signals.reload = False
            reload(server)
        restarter.attend()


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
