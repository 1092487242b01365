"""Trying, in a process of its own, whether the installed program and its settings can start."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

from memglass import _core, flash
from memglass.audit.log_file import check_log
from memglass.audit.plugins import PluginSink
from memglass.config.model import Config
from memglass.config.values import FlashFile
from memglass.errors import trying_to
from memglass.inheritance import Estate, Inheritance
from memglass.process import privileges, signals
from memglass.server import bind_metrics, hand_to
from memglass.snapshot import Snapshot, partial_of
from memglass.sockets import bind_ports, socket_file

TRIAL_SECONDS = 60
POLL_SECONDS = 0.01
# Exit status 0 proves too little: a program that knows nothing of live restarts may have it too.
PASSED = "the trial has passed"


class RestartError(Exception):
    """A live restart was given up, and the server goes on as it was."""


def run_trial(
    inheritance: Inheritance, environment: Mapping[str, str], is_stopping: Callable[[], bool]
) -> None:
    """In the running server. The error has the last line that the trial printed."""
    deadline = time.monotonic() + TRIAL_SECONDS
    with os.fdopen(os.memfd_create("trial"), errors="replace") as output:
        with signals.held(), trying_to(f"run {inheritance.command[0]}"):
            trial = subprocess.Popen(
                inheritance.command,
                cwd=inheritance.starting_directory(),
                env={**environment, **inheritance.as_variable()},
                pass_fds=[file.fd for file in inheritance.files],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        while trial.poll() is None:
            if is_stopping() or time.monotonic() > deadline:
                trial.kill()
                trial.wait()
                raise RestartError("the new program had not finished its start")
            time.sleep(POLL_SECONDS)
        output.seek(0)
        printed = output.read()
    if trial.returncode != 0:
        *_, last = [f"exit status {trial.returncode}", *printed.strip().splitlines()]
        reason = last.removeprefix("memglass: error: ")
        raise RestartError(f"the new program cannot start: {reason}")
    if PASSED not in printed:
        raise RestartError("the new program cannot take over from a running server")


def rehearse(config: Config, estate: Estate) -> None:
    """In the trial: each step of a start that can fail, leaving alone what the server is using."""
    with ExitStack() as undone:
        hand_to(_core.Core, estate.with_secrets(config)).close()
        bind_ports(config, undone, estate)
        if metrics := bind_metrics(config, lambda _: {}, estate):
            metrics.close()
        if config.run_as:
            privileges.become(config.run_as)
        if config.audit.log:
            check_log(config.audit.log)
        for entry in config.plugins:
            plugin = PluginSink(entry)
            with suppress(Exception):  # It would not fail a start.
                plugin.close()
        if config.snapshot and estate.claim("snapshot", partial_of(config.snapshot)) is None:
            Snapshot(config.snapshot, estate).release()
        for file in map(FlashFile.parse, config.flash.files):
            with trying_to(f"use {file.path} for flash"):
                flash.claim(file, estate, undone)
        if config.socket and estate.claim("socket", config.socket) is None:
            undone.enter_context(socket_file(config.socket, config, estate))
    print(PASSED, flush=True)
