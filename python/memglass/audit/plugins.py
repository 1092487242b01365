"""Finding a plugin, making it, and calling it with typed events."""

import inspect
import pkgutil
from typing import Any

import msgspec

from memglass.config.model import Plugin
from memglass.errors import ConfigError
from memglass.events import StoreEvent

ENTRY_POINT_GROUP = "memglass.plugins"


def name_of(entry: Plugin) -> str:
    if isinstance(entry.plugin, str):
        return entry.plugin
    kind = entry.plugin if isinstance(entry.plugin, type) else type(entry.plugin)
    return f"{kind.__module__}:{kind.__qualname__}"


class PluginSink:
    def __init__(self, entry: Plugin) -> None:
        try:
            self._plugin = make(entry)
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, ConfigError) else f"{type(error).__name__}: "
            raise ConfigError(f"cannot load the plugin {name_of(entry)}: {kind}{error}") from error
        self._decoder = msgspec.json.Decoder(StoreEvent)

    def write(self, lines: bytes) -> None:
        self._plugin.on_events(self._decoder.decode_lines(lines))

    def gap(self, missed: int) -> None:
        if hasattr(self._plugin, "on_gap"):
            self._plugin.on_gap(missed)

    def close(self) -> None:
        if hasattr(self._plugin, "close"):
            self._plugin.close()


def make(entry: Plugin) -> Any:  # noqa: ANN401
    found = find(entry.plugin) if isinstance(entry.plugin, str) else entry.plugin
    if not callable(getattr(found, "on_events", None)):
        raise ConfigError("it has no on_events method")
    for method in ("on_events", "on_gap", "close"):
        if inspect.iscoroutinefunction(getattr(found, method, None)):
            raise ConfigError(f"{method} is async, and nothing would await it")
    if isinstance(found, type):
        return found(**entry.options)
    if entry.options:
        raise ConfigError("options are for a class, and this is an instance")
    return found


def find(name: str) -> object:
    if ":" in name:
        return pkgutil.resolve_name(name)

    from importlib.metadata import entry_points  # Large, and most servers never need it.

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        names = ", ".join(sorted(installed.names)) or "none"
        raise ConfigError(f"expected module:Class or an installed plugin (installed: {names})")
    return installed[name].load()
