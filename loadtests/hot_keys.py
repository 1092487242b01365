"""A few pages that every user reads, that are slow to build, and that expire and change.

All users of a process share one pool of connections, so a miss and its fill often take different
ones. It logs the loads, the stale reads and how long users waited for a page.
"""

import logging
import random
import statistics
import time
import uuid
from argparse import ArgumentParser
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from locust import events, task

from cache_client import CacheClient
from cache_user import CacheUser, positive

THINK_SECONDS = 0.02


class Site:
    def __init__(self) -> None:
        self.prefix = f"loadtest:hot:{uuid.uuid4().hex}:"
        self.pool: deque[CacheClient] = deque()
        self.versions: Counter[str] = Counter()
        # When each version of a page was superseded, and its key deleted.
        self.superseded: dict[tuple[str, int], float] = {}
        self.next_change = time.monotonic()
        self.loads = 0
        self.waits: list[float] = []
        self.stale_ages: list[float] = []


site = Site()


class HotKeys(CacheUser):
    def on_start(self) -> None:
        site.pool.append(self.cache)

    def wait_time(self) -> float:
        return super().wait_time() or random.uniform(0, 2 * THINK_SECONDS)

    @contextmanager
    def connection(self) -> Iterator[CacheClient]:
        cache = site.pool.popleft()
        try:
            yield cache
        finally:
            site.pool.append(cache)

    @task
    def use_a_page(self) -> None:
        key = f"{site.prefix}{random.randrange(self.options.pages)}"
        if time.monotonic() > site.next_change:
            self.change(key)
        else:
            self.view(key)

    def view(self, key: str) -> None:
        began = time.monotonic()
        with self.connection() as cache:
            value = cache.get(key, name="page")
        if value is None:
            site.loads += 1
            version = site.versions[key]
            time.sleep(self.options.build_ms / 1000 * random.uniform(0.7, 1.3))
            with self.connection() as cache:
                cache.set(
                    key, b"v%d" % version, name="page", ttl=self.options.page_ttl, expect=None
                )
        elif (age := began - site.superseded.get((key, int(value[1:])), began)) > 0:
            site.stale_ages.append(age)
        site.waits.append(time.monotonic() - began)

    def change(self, key: str) -> None:
        site.next_change = time.monotonic() + random.expovariate(1 / self.options.change_seconds)
        version = site.versions[key]
        site.versions[key] += 1
        with self.connection() as cache:
            cache.delete(key, name="page")
        site.superseded[key, version] = time.monotonic()


@events.test_start.add_listener
def open_the_site(**_: object) -> None:
    global site
    site = Site()


@events.test_stop.add_listener
def report(**_: object) -> None:
    if len(site.waits) > 1:
        logging.info(
            "Hot keys: %d loads for %d views, %d stale reads, the oldest by %.1f s, p99 %.0f ms",
            site.loads,
            len(site.waits),
            len(site.stale_ages),
            max(site.stale_ages, default=0),
            1000 * statistics.quantiles(site.waits, n=100)[-1],
        )


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--pages", type=positive, default=3, help="HotKeys: pages")
    parser.add_argument("--page-ttl", type=positive, default=5, help="HotKeys: their TTL")
    parser.add_argument("--build-ms", type=positive, default=300, help="HotKeys: a page's load")
    parser.add_argument(
        "--change-seconds", type=positive, default=1, help="HotKeys: the mean time between changes"
    )
