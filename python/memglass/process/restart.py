"""A live restart, as the program that is replaced sees it. The core's `restart` has the rest."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from typing import NoReturn

from msgspec.structs import replace

from memglass.config.sources import Sources
from memglass.errors import cause, trying_to
from memglass.inheritance import Inheritance, OpenFile
from memglass.process.console import log
from memglass.process.signals import SIGNAL_LATENCY_SECONDS, Signals, held
from memglass.process.trial import RestartError, run_trial
from memglass.server import Server, pass_on_log

# A dump or a deletion by pattern cannot pass to another process, so it gets this long to finish.
SCAN_SECONDS = 30


class Restarter:
    def __init__(
        self, server: Server, sources: Sources, signals: Signals, inherited: Inheritance | None
    ) -> None:
        self._server = server
        self._sources = sources
        self._signals = signals
        self._command = inherited.command if inherited else own_command(sources)
        self._predecessor = inherited.predecessor if inherited else None
        self._has_told_of_wait = False

    def attend(self) -> None:
        """Restart, if that has been asked for and the last one is over. It then does not return."""
        if self._predecessor and has_ended(self._predecessor):
            self._predecessor = None
        if not self._signals.restart:
            return
        if self._predecessor or self._server.is_inheriting():
            if not self._has_told_of_wait:
                log.info("SIGUSR2: the restart waits until the items and events have all arrived")
            self._has_told_of_wait = True
            return
        self._signals.restart = self._has_told_of_wait = False
        try:
            self._restart()
        except (RestartError, OSError) as error:
            self._server.reload_has_failed = True
            log.error("SIGUSR2 changed nothing: %s", cause(error))

    def close(self) -> None:
        """After the stop. The predecessor shares the ports, so it must not outlive this process."""
        if self._predecessor:
            end(self._predecessor)

    def _restart(self) -> NoReturn:
        if self._sources.is_piped:
            raise RestartError("the configuration came through a pipe, and cannot be read again")
        server, pid_file = self._server, self._server.config.pid_file
        inheritance = Inheritance(
            command=self._command,
            directory=str(self._sources.directory),
            pid_file=str(pid_file) if pid_file else None,
            files=server.estate.kept,
        )
        log.info("SIGUSR2: trying the installed program and its settings")
        run_trial(inheritance, self._sources.environment, lambda: self._signals.stop)
        with self._without_scans(), server.pausing_its_threads() as feeds, held():
            pid, channel, hold, pipes = server.core.fork([feed.subscription for feed in feeds])
            files = [OpenFile("channel", "", channel)]
            files += [OpenFile("events", it.name, fd) for it, fd in zip(feeds, pipes, strict=True)]
            with ExitStack() as unless_replaced:
                unless_replaced.callback(server.core.start)
                for fd in (hold, channel, *pipes):
                    unless_replaced.callback(os.close, fd)
                unless_replaced.callback(end, pid)
                self._exec(replace(inheritance, files=inheritance.files + files, predecessor=pid))

    def _exec(self, inheritance: Inheritance) -> NoReturn:
        pass_on_log(self._server.core)
        with suppress(OSError):
            sys.stdout.flush()
        environment = {**self._sources.environment, **inheritance.as_variable()}
        inheritance.set_inheritable(True)
        try:
            with trying_to(f"run {self._command[0]}"), chdir(inheritance.starting_directory()):
                self._signals.pass_on()
                os.execve(self._command[0], self._command, environment)
        finally:
            inheritance.set_inheritable(False)

    @contextmanager
    def _without_scans(self) -> Iterator[None]:
        core, deadline = self._server.core, time.monotonic() + SCAN_SECONDS
        try:
            while core.bar_scans(True):
                if self._signals.stop or time.monotonic() > deadline:
                    raise RestartError("a client is still listing keys, or deleting by pattern")
                time.sleep(SIGNAL_LATENCY_SECONDS)
            yield
        finally:
            core.bar_scans(False)


def own_command(sources: Sources) -> list[str]:
    """A script is run as itself, since an upgrade may give it another interpreter."""
    script = sources.directory / sys.argv[0]
    if sys.modules["__main__"].__spec__ is None and os.access(script, os.X_OK):
        return [str(script), *sys.argv[1:]]
    return [sys.executable, *sys.orig_argv[1:]]


def has_ended(child: int) -> bool:
    try:
        return os.waitpid(child, os.WNOHANG)[0] != 0
    except ChildProcessError:  # SIGCHLD is ignored, or a plugin has waited for it.
        return True


def end(child: int) -> None:
    if not has_ended(child):
        with suppress(OSError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
