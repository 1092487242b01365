"""Plain get, set and delete in front of a slow database, while its rows are being updated.

Each process has a database of its own, which is also the ledger: it knows the version that a read
must see. A hit is stale if it is older than the last update that had finished, with its delete,
before the read began. At the end, every key that is left in the cache is checked too.
"""

import logging
import random
import time
import uuid
from argparse import ArgumentParser
from collections import Counter
from contextlib import closing, suppress

from locust import events, task
from locust.env import Environment

from cache_client import CacheClient, RequestFailed
from cache_user import TTL_SECONDS, CacheUser, popular_rank, positive

ZIPF_EXPONENT = 0.7


class Database:
    def __init__(self) -> None:
        self.prefix = f"loadtest:row:{uuid.uuid4().hex}:"
        self.versions: Counter[str] = Counter()
        # The latest version whose update has also deleted the key.
        self.settled: Counter[str] = Counter()
        self.reads: Counter[str] = Counter()

    def load(self, key: str, slowest_seconds: float) -> int:
        """The row is read at once, and the answer is slow to come back."""
        version = self.versions[key]
        time.sleep(random.uniform(0, slowest_seconds))
        return version


database = Database()


class StaleReads(CacheUser):
    @task
    def use_a_row(self) -> None:
        key = f"{database.prefix}{popular_rank(self.options.rows, ZIPF_EXPONENT)}"
        if random.random() * 100 < self.options.update_percent:
            self.update(key)
        else:
            self.read(key)

    def read(self, key: str) -> None:
        settled = database.settled[key]
        value = self.cache.get(key, name="row")
        if value is None:
            database.reads["miss"] += 1
            version = database.load(key, self.options.database_ms / 1000)
            self.cache.set(key, b"v%d" % version, name="row", ttl=TTL_SECONDS, expect=None)
        else:
            database.reads["stale" if int(value[1:]) < settled else "fresh"] += 1

    def update(self, key: str) -> None:
        database.versions[key] += 1
        version = database.versions[key]
        self.cache.delete(key, name="row")
        database.settled[key] = max(database.settled[key], version)


@events.test_start.add_listener
def open_the_ledger(**_: object) -> None:
    global database
    database = Database()


@events.test_stop.add_listener
def close_the_ledger(environment: Environment, **_: object) -> None:
    if not database.reads:
        return
    with closing(CacheClient(environment, environment.host)) as cache, suppress(RequestFailed):
        cached = {key: cache.get(key, name="ledger") for key in database.settled}
        left = sum(int(it[1:]) < database.settled[key] for key, it in cached.items() if it)
        reads = database.reads
        logging.info(
            "Stale reads: %d stale values left in the cache, %d of %d reads stale, hit ratio %.3f",
            left,
            reads["stale"],
            reads.total(),
            1 - reads["miss"] / reads.total(),
        )
        if (left or reads["stale"]) and not environment.parsed_options.allow_stale:
            cache.fail("check", "row", "stale values: is there a rule with drop_races?")


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=positive, default=200, help="StaleReads: rows")
    parser.add_argument(
        "--update-percent", type=float, default=5.0, help="StaleReads: tasks that update a row"
    )
    parser.add_argument(
        "--database-ms", type=positive, default=50, help="StaleReads: the slowest query"
    )
    parser.add_argument(
        "--allow-stale", action="store_true", help="StaleReads: count stale values, and pass"
    )
