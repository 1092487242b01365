"""An embedded server for tests, which keeps every event."""

import os
from collections.abc import Sequence
from typing import Any

from memglass.config.build import as_list
from memglass.events import StoreEvent
from memglass.server import Server


class _Recorder:
    def __init__(self) -> None:
        self.events: list[StoreEvent] = []
        self.missed = 0

    def on_events(self, events: Sequence[StoreEvent]) -> None:
        self.events += events

    def on_gap(self, missed: int) -> None:
        self.missed += missed


class RecordingServer(Server):
    """A `Server` that picks a free port unless told otherwise, and records its events."""

    def __init__(self, file: str | os.PathLike[str] | None = None, /, **settings: Any) -> None:  # noqa: ANN401
        self._recorder = _Recorder()
        plugins = [*as_list(settings.pop("plugins", ())), self._recorder]
        super().__init__(file, **{"port": 0} | settings, plugins=plugins)

    @property
    def events(self) -> list[StoreEvent]:
        """The events of every request answered so far. Each key's are oldest first."""
        self._catch_up()
        # A test that asserts the absence of an event must not pass on a partial record.
        if missed := self._recorder.missed:
            raise RuntimeError(f"the record is incomplete: {missed} events were missed")
        return self._recorder.events.copy()

    def clear_events(self) -> None:
        """Forget the events so far, such as those of a test's set-up."""
        self._catch_up()
        self._recorder.events.clear()
        self._recorder.missed = 0

    def _catch_up(self) -> None:
        if self._core:  # A server that has stopped has delivered everything.
            self.drain()
