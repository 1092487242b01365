"""A plugin that keeps every change in SQLite, to be queried long after the history has forgotten.

Run it from this directory with `memglass --plugin write_ledger:WriteLedger`.
"""

import sqlite3
import time
from collections.abc import Sequence

from memglass import StoreEvent


class WriteLedger:
    def __init__(self, database: str = "writes.db") -> None:
        self._db = sqlite3.connect(database)
        self._db.executescript("""
            CREATE TABLE IF NOT EXISTS writes (time, key, op, outcome, writer, previous_writer);
            CREATE TABLE IF NOT EXISTS gaps (time, missed);
        """)

    def on_events(self, events: Sequence[StoreEvent]) -> None:
        rows = [
            (e.time, e.key, e.op, e.outcome, e.writer, e.previous.writer if e.previous else None)
            for e in events
        ]
        # One transaction a batch: one an event would be too slow to keep up.
        with self._db:
            self._db.executemany("INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?)", rows)

    def on_gap(self, missed: int) -> None:
        with self._db:
            self._db.execute("INSERT INTO gaps VALUES (?, ?)", (time.time(), missed))

    def close(self) -> None:
        self._db.close()
