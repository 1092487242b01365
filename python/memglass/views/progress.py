"""How far the logs have been read, on standard error if that is a terminal."""

import sys
import time
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from memglass.logs.files import LogFile

REDRAW_SECONDS = 0.1


class ReadingProgress:
    def __init__(self, files: Sequence[LogFile]) -> None:
        self._files = files
        self._bar = Progress(
            "Reading",
            BarColumn(),
            "{task.percentage:3.0f}%",
            DownloadColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        total = sum(file.size or 0 for file in files)
        self._task = self._bar.add_task("", total=total)
        # How much a pipe holds is not known.
        self._shows = total > 0 and sys.stderr.isatty()
        self._due = 0.0

    def update(self) -> None:
        if self._shows and (now := time.monotonic()) >= self._due:
            self._due = now + REDRAW_SECONDS
            self._bar.update(self._task, completed=sum(file.bytes_read() for file in self._files))
            self._bar.start()
            self._bar.refresh()

    def make_way(self) -> None:
        """For output to the same terminal. The next `update` that is due brings the bar back."""
        if sys.stdout.isatty():
            self.close()

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
