"""A server from start to stop, for the `memglass` command and for programs that embed one."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from memglass import _core, flash, hidden_rules, machine, threads
from memglass.audit.backlog import Backlog
from memglass.audit.delivery import Delivery, Sink, stop_all
from memglass.audit.log_file import AuditLog, leaving_no_empty_log
from memglass.audit.plugins import PluginSink, name_of
from memglass.audit.spill import start_spill
from memglass.config.build import assignments
from memglass.config.core import encode
from memglass.config.model import PROCESS_SETTINGS, Config, Feed
from memglass.config.reload import apply_reloadable, differences, replaced
from memglass.config.sources import Sources
from memglass.errors import ConfigError, cause, trying_to
from memglass.forking import ForkGuard, calling_at_exit
from memglass.inheritance import Estate
from memglass.passwords import all_names_of, read_users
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
        self.estate = Estate()
        # Whether the files have been refused since they were last applied.
        self.reload_has_failed = False
        self._ports: list[Port] = []
        self._forget_run()

    def _forget_run(self) -> None:
        """Be a server that is not running, as at first and in a forked child."""
        self._deliveries: list[Delivery] = []
        self._metrics: MetricsServer | None = None
        self._core: _core.Core | None = None
        self._running = ExitStack()
        self._stopping = threading.Lock()

    @classmethod
    def for_process(cls, config: Config, sources: Sources, estate: Estate) -> Self:
        """For the `memglass` command, which applies the settings of the process itself."""
        server = cls()
        server.config, server._sources, server.estate = config, sources, estate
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
        config, estate = self.config, self.estate
        machine.fit_descriptors(config)
        machine.check_memory(config)
        warn_of_hidden_rules(config)

        with ExitStack() as running, ExitStack() as serving, ExitStack() as handed_over:
            guard = ForkGuard(self._forget_run)
            running.callback(guard.close)
            serving.callback(guard.wait_for_children)
            running.callback(estate.kept.clear)
            # After an error, this is what tells a predecessor to end.
            handed_over.callback(estate.give_up_the_rest)
            core = hand_to(_core.Core, estate.with_secrets(config))
            running.callback(core.close)
            ports = bind_ports(config, handed_over, estate)
            addresses: list[Address] = [port.address for port in ports] or [str(config.socket)]
            if metrics := bind_metrics(config, self._measure, estate):
                serving.callback(metrics.close)
                self._metrics, self.metrics_address = metrics, metrics.address
            guard.addresses = [*addresses, metrics.address] if metrics else addresses
            if config.warm_from and not estate.predecessor:
                self._warm_from_node(core, addresses)
            if once_bound:
                once_bound()

            if config.audit.log:
                handed_over.enter_context(leaving_no_empty_log(config.audit.log))
            guard.files += start_spill(core, config)
            self._start_deliveries(core, running)
            flash_is_open = running.enter_context(ExitStack())
            snapshot = Snapshot(config.snapshot, estate) if config.snapshot else None
            if snapshot:
                running.callback(snapshot.release)
                guard.files.append(snapshot.locked_file)
            # After the snapshot's lock, which waits for a server that is still saving.
            if flash_files := flash.open_files(config.flash, estate, flash_is_open):
                guard.files += map(os.fstat, flash_files)
                core.attach_flash(flash_files)
            if snapshot and not estate.predecessor:
                snapshot.load(core, config.snapshot_max_age)

            self._ports, self.addresses = ports, addresses
            self._listen(core, serving, handed_over)
            if snapshot:
                snapshot.discard()
            take_over(core, estate)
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
        warn_of_report_mode(config)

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
        try:
            wanted = sources.load()
            config = apply_reloadable(self.config, wanted)
            hand_to(core.reload, config)
        except Exception:
            self.reload_has_failed = True
            raise
        self.config, self._sources, self.reload_has_failed = config, sources, False
        warn_of_hidden_rules(config)
        warn_of_report_mode(config)
        if left := differences(config, wanted):
            log.warning("these changed settings need a restart: %s", ", ".join(left))

    def drain(self, timeout: float = 30) -> None:
        """Return once plugins and the audit log have caught up, or raise TimeoutError."""
        self._serving()
        for delivery in self._deliveries:
            delivery.drain(timeout)

    def is_inheriting(self) -> bool:
        """Whether items or events from another process are yet to come."""
        return self.core.is_copying() or any(it.backlog.is_open for it in self._deliveries)

    @contextmanager
    def pausing_its_threads(self) -> Iterator[list[Delivery]]:
        """Close the plugins and the audit log, and take no scrapes. Clients are still served."""
        with ExitStack() as paused:
            for delivery in self._deliveries:
                delivery.begin_pause()
                paused.callback(delivery.resume)
            for delivery in self._deliveries:
                delivery.finish_pause()
            if self._metrics:
                paused.enter_context(self._metrics.paused())
            yield self._deliveries

    def describe(self) -> str:
        """Where the server listens, for people."""
        places = ", ".join(map(str, self._ports or self.addresses))
        if self._ports and not self.config.listeners:
            return f"{places} (this machine only: other hosts and containers need -l)"
        return places

    def _measure(self, group: str) -> dict[str, str]:
        """The core's stats, and what only this side knows."""
        own = {} if group else {"last_reload_successful": str(int(not self.reload_has_failed))}
        return self.stats(group) | own

    def _serving(self) -> _core.Core:
        core = self.core
        if core.wait(0):
            core.stop()  # Raises the panic, if that was the cause.
            raise RuntimeError("the server has been shut down")
        return core

    def _warm_from_node(self, core: _core.Core, addresses: list[Address]) -> None:
        from memglass.warming import encode_source  # It brings in the client.

        source = encode_source(self.config, addresses, self._sources.directory)
        with blaming_the_settings():
            core.warm_from(source)

    def _start_deliveries(self, core: _core.Core, running: ExitStack) -> None:
        config = self.config
        deliveries = self._deliveries = []
        running.callback(deliveries.clear)  # They keep the spill file open.
        running.callback(stop_all, deliveries, config.plugin_stop_timeout)

        def start(name: str, feed: Feed, make: Callable[[], Sink]) -> None:
            backlog = Backlog(self.estate.claim("events", name))
            deliveries.append(Delivery(core, name, feed, make, backlog))

        if path := config.audit.log:
            start("audit-log", config.audit, partial(AuditLog, path))
        for entry in config.plugins:
            start(name_of(entry), entry, partial(PluginSink, entry))

    def _listen(self, core: _core.Core, serving: ExitStack, handed_over: ExitStack) -> None:
        config, estate = self.config, self.estate
        for port in self._ports:
            with trying_to(f"listen on {host_and_port(port.address)}"):
                port.socket.listen(config.backlog)
            estate.keep("port", port.asked, core.listen(port.socket.fileno(), port.tag, port.tls))
        if path := config.socket:
            unix = serving.enter_context(socket_file(path, config, estate))
            handed_over.callback(unix.close)
            estate.keep("socket", path, core.listen(unix.fileno(), None, False))


def bind_metrics(
    config: Config, stats: Callable[[str], dict[str, str]], estate: Estate
) -> "MetricsServer | None":
    host, port = config.metrics_host.strip("[]"), config.metrics_port
    if port is None:
        return None
    from memglass.metrics import MetricsServer  # It takes several megabytes.

    asked = host_and_port((host, port))
    with trying_to(f"serve metrics on {asked}"):
        metrics = MetricsServer(host, port, stats, estate.claim_socket("metrics", asked))
    estate.keep("metrics", asked, metrics.fileno())
    return metrics


def take_over(core: _core.Core, estate: Estate) -> None:
    """After a live restart: get the clients from the predecessor, and begin to get its items."""
    if (channel := estate.claim("channel", "")) is None or estate.predecessor is None:
        return
    try:
        core.take_over(channel, estate.predecessor)
    except OSError as error:
        log.warning("cannot take over from the previous process: %s; starting cold", cause(error))
    finally:
        os.close(channel)


def hand_to(core: Callable[[bytes, list[tuple[bytes, bytes]]], T], config: Config) -> T:
    users = read_users(config.auth_file) if config.auth_file else []
    config = replaced(config, "read_only_users", all_names_of(config.read_only_users, users))
    with blaming_the_settings():
        return core(encode(config), users)


@contextmanager
def blaming_the_settings() -> Iterator[None]:
    try:
        yield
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


def warn_of_report_mode(config: Config) -> None:
    if config.auth_file and config.login_mode == "report":
        log.warning(
            'login_mode is "report": clients without a login can read and change the cache, '
            "and `memglass clients` names them"
        )


def warn_of_exposure(ports: list[Port], config: Config) -> None:
    needs_certificate = config.tls.verify_mode >= 2
    exposed = [port for port in ports if not (port.is_loopback or (port.tls and needs_certificate))]
    if exposed and not config.auth_file:
        log.warning(
            "no authentication on %s: whoever can reach it can read and change the cache; see -Y",
            ", ".join(host_and_port(port.address) for port in exposed),
        )
