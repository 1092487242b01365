"""A server from start to stop, for the `memglass` command and for programs that embed one."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from memglass import _core, hidden_rules, machine, threads
from memglass.audit.delivery import Delivery, stop_all
from memglass.audit.log_file import AuditLog, leaving_no_empty_log
from memglass.audit.plugins import PluginSink, name_of
from memglass.audit.spill import start_spill
from memglass.config.build import assignments
from memglass.config.core import encode
from memglass.config.model import PROCESS_SETTINGS, Config
from memglass.config.reload import apply_reloadable, differences
from memglass.config.sources import Sources
from memglass.errors import ConfigError, trying_to
from memglass.forking import ForkGuard, calling_at_exit
from memglass.passwords import read_users
from memglass.snapshot import Snapshot
from memglass.sockets import Address, Port, bind_ports, host_and_port, socket_file

if TYPE_CHECKING:
    from memglass.metrics import MetricsServer

log = logging.getLogger("memglass")

LOG_POLL_SECONDS = 0.1
WAIT_POLL_SECONDS = 0.05

T = TypeVar("T")


class Server:
    """A cache server on background threads.

        with memglass.Server(port=0, memory="16m") as server:
            client = pymemcache.Client(server.location)

    The keywords are the keys of the configuration file, and win over those in `file`. The
    environment is not read. A wrong setting raises ConfigError, and a port or file that cannot be
    used raises OSError at `start`.
    """

    def __init__(self, file: str | os.PathLike[str] | None = None, /, **settings: Any) -> None:  # noqa: ANN401
        self._sources = Sources(Path(file) if file else None, {}, [*assignments(settings)])
        self.config = self._sources.load()
        for name in PROCESS_SETTINGS:
            if getattr(self.config, name):
                raise ConfigError(f"{name} is for the memglass command, not an embedded server")
        self.addresses: list[Address] = []
        self.metrics_address: tuple[str, int] | None = None
        self._ports: list[Port] = []
        self._forget_run()

    def _forget_run(self) -> None:
        """Be a server that is not running, as at first and in a forked child."""
        self._deliveries: list[Delivery] = []
        self._core: _core.Core | None = None
        self._running = ExitStack()
        self._stopping = threading.Lock()

    @classmethod
    def for_process(cls, config: Config, sources: Sources) -> Self:
        """For the `memglass` command, which applies the settings of the process itself."""
        server = cls()
        server.config, server._sources = config, sources
        return server

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def address(self) -> Address:
        """The first of `addresses`: `(host, port)`, or the path of a Unix socket."""
        if not self.addresses:
            raise RuntimeError("the server has not been started")
        return self.addresses[0]

    @property
    def location(self) -> str:
        """`address` as one string, which is how most clients name a server."""
        address = self.address
        return address if isinstance(address, str) else host_and_port(address)

    @property
    def core(self) -> _core.Core:
        if self._core is None:
            raise RuntimeError("the server is not running")
        return self._core

    def start(self, *, once_bound: Callable[[], object] | None = None) -> None:
        """Return once clients are being served. After an error, nothing is left running.

        `once_bound` is the moment to give up root: secrets have been read and TCP ports bound,
        but no file has been made, no plugin imported and no thread started.
        """
        if self._core:
            raise RuntimeError("the server is already running")
        config = self.config
        machine.fit_descriptors(config)
        machine.check_memory(config)
        warn_of_hidden_rules(config)

        with ExitStack() as running, ExitStack() as serving, ExitStack() as handed_over:
            guard = ForkGuard(self._forget_run)
            running.callback(guard.close)
            serving.callback(guard.wait_for_children)
            core = hand_to(_core.Core, config)
            running.callback(core.close)
            ports = bind_ports(config, handed_over)
            addresses: list[Address] = [port.address for port in ports] or [str(config.socket)]
            metrics = self._bind_metrics(serving)
            guard.addresses = [*addresses, metrics.address] if metrics else addresses
            if once_bound:
                once_bound()

            if config.audit.log:
                handed_over.enter_context(leaving_no_empty_log(config.audit.log))
            guard.files += start_spill(core, config)
            self._start_deliveries(core, running)
            snapshot = Snapshot(config.snapshot) if config.snapshot else None
            if snapshot:
                running.callback(snapshot.release)
                guard.files.append(snapshot.locked_file)
                snapshot.load(core, config.snapshot_max_age)

            self._ports, self.addresses = ports, addresses
            self._listen(core, serving, handed_over)
            if snapshot:
                snapshot.discard()
            core.start()
            relay = threads.Thread(partial(relay_log, core))
            running.callback(halt, core, relay, serving.pop_all(), snapshot)
            # Or the events that are still queued would be lost with the interpreter.
            running.enter_context(calling_at_exit(self.stop))
            self._core, self._running = core, running.pop_all()

        if metrics:
            metrics.start()
            log.info("metrics at http://%s/metrics", host_and_port(metrics.address))
        warn_of_exposure(ports, config)

    def stop(self) -> None:
        """Stop serving, save the snapshot, let plugins finish, and free everything.

        Raises ServerError if a worker had panicked, and OSError if the snapshot was not saved.
        Does nothing if the server is not running, or in a forked child.
        """
        with self._stopping:
            try:
                self._running.close()
            finally:
                self._core = None

    def limit_stop(self, seconds: float) -> None:
        """Give plugins only this long, from now, to take what is pending at a stop."""
        for delivery in self._deliveries:
            delivery.limit_stop(seconds)

    def wait(self, timeout: float) -> bool:
        """Whether serving has ended in time, by the `shutdown` command or a panic. Then `stop`."""
        core, deadline = self.core, time.monotonic() + timeout
        while not core.wait(0):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            time.sleep(min(left, WAIT_POLL_SECONDS))  # Unlike the core's wait, it lets gevent run.
        return True

    def stats(self, group: str = "") -> dict[str, str]:
        """What `stats <group>` answers."""
        return self._serving().stats(group)

    def advance(self, seconds: float) -> None:
        """Move the cache's clock forward, so that TTLs can be tested without sleeping."""
        self._serving().advance(seconds)

    def reload(self, **settings: Any) -> None:  # noqa: ANN401
        """Read the configuration, password and TLS files again, with `settings` as new keywords.

        A change that needs a restart is logged. After an error nothing has changed.
        """
        core = self._serving()
        overrides = [*self._sources.overrides, *assignments(settings)]
        sources = replace(self._sources, overrides=overrides)
        wanted = sources.load()
        config = apply_reloadable(self.config, wanted)
        hand_to(core.reload, config)
        self.config, self._sources = config, sources
        warn_of_hidden_rules(config)
        if left := differences(config, wanted):
            log.warning("these changed settings need a restart: %s", ", ".join(left))

    def drain(self, timeout: float = 30) -> None:
        """Return once plugins and the audit log have caught up, or raise TimeoutError."""
        self._serving()
        for delivery in self._deliveries:
            delivery.drain(timeout)

    def describe(self) -> str:
        """Where the server listens, for people."""
        places = ", ".join(map(str, self._ports or self.addresses))
        if self._ports and not self.config.listeners:
            return f"{places} (this machine only: other hosts and containers need -l)"
        return places

    def _serving(self) -> _core.Core:
        core = self.core
        if core.wait(0):
            core.stop()  # Raises the panic, if that was the cause.
            raise RuntimeError("the server has been shut down")
        return core

    def _bind_metrics(self, serving: ExitStack) -> "MetricsServer | None":
        host, port = self.config.metrics_host.strip("[]"), self.config.metrics_port
        if port is None:
            return None
        from memglass.metrics import MetricsServer  # It takes several megabytes.

        with trying_to(f"serve metrics on {host_and_port((host, port))}"):
            metrics = MetricsServer(host, port, self.stats)
        serving.callback(metrics.close)
        self.metrics_address = metrics.address
        return metrics

    def _start_deliveries(self, core: _core.Core, running: ExitStack) -> None:
        config = self.config
        deliveries = self._deliveries = []
        running.callback(deliveries.clear)  # They keep the spill file open.
        running.callback(stop_all, deliveries, config.plugin_stop_timeout)
        if path := config.audit.log:
            deliveries.append(Delivery(core, "audit-log", config.audit, partial(AuditLog, path)))
        for entry in config.plugins:
            deliveries.append(Delivery(core, name_of(entry), entry, partial(PluginSink, entry)))

    def _listen(self, core: _core.Core, serving: ExitStack, handed_over: ExitStack) -> None:
        config = self.config
        for port in self._ports:
            with trying_to(f"listen on {host_and_port(port.address)}"):
                port.socket.listen(config.backlog)
            core.listen(port.socket.fileno(), port.tag, port.tls)
        if config.socket:
            unix = handed_over.enter_context(socket.socket(socket.AF_UNIX))
            file = socket_file(unix, config.socket, config.socket_mode, config.backlog)
            serving.enter_context(file)
            core.listen(unix.fileno(), None, False)


def hand_to(core: Callable[[bytes, list[tuple[bytes, bytes]]], T], config: Config) -> T:
    users = read_users(config.auth_file) if config.auth_file else []
    try:
        return core(encode(config), users)
    except ValueError as error:
        raise ConfigError(str(error)) from error


def halt(
    core: _core.Core, relay: threads.Thread, serving: ExitStack, snapshot: Snapshot | None
) -> None:
    """Give up every address first, so that a successor can start while this server saves."""
    with serving:
        try:
            core.stop()
        finally:
            relay.join()
            pass_on_log(core)  # The relay ends when the stop begins.
    if snapshot:
        snapshot.save(core)


def relay_log(core: _core.Core) -> None:
    """Workers never call Python, so their log lines are fetched."""
    stopped = False
    while not stopped:
        stopped = core.wait(LOG_POLL_SECONDS)
        pass_on_log(core)


def pass_on_log(core: _core.Core) -> None:
    for level, line in core.take_log():
        log.log(level, "%s", line)


def warn_of_hidden_rules(config: Config) -> None:
    patterns = hidden_rules.hidden_patterns(config.rules, str.encode)
    for rule, hidden in zip(config.rules, patterns, strict=True):
        if hidden:
            log.warning("rule %s %s", rule.name, hidden_rules.in_words(rule, hidden))


def warn_of_exposure(ports: list[Port], config: Config) -> None:
    needs_certificate = config.tls.verify_mode >= 2
    exposed = [port for port in ports if not (port.is_loopback or (port.tls and needs_certificate))]
    if exposed and not config.auth_file:
        log.warning(
            "no authentication on %s: whoever can reach it can read and change the cache; see -Y",
            ", ".join(host_and_port(port.address) for port in exposed),
        )
