"""Starting the demo's servers, and running the shop against them at a steady pace."""

import math
import time
from contextlib import ExitStack
from itertools import count

from memglass.client import Endpoint
from memglass.demo.cache import Cache
from memglass.demo.shop import Shop
from memglass.server import Server

# A port for each, whose tag names it. The commands use the last.
WRITERS = ("web", "admin", "cron", "exporter", "operator")
STEP_SECONDS = 0.1
PAGES_PER_STEP = 30
WARM_UP_STEPS = 200
STEPS_BETWEEN_MISTAKES = 100


class Simulation:
    """Servers on free loopback ports, and a shop that uses them. `cleanup` ends it all."""

    def __init__(self, nodes: int, cleanup: ExitStack) -> None:
        servers = [cleanup.enter_context(make_server()) for _ in range(nodes)]
        *writers, self.endpoints = (
            [Endpoint(host, port) for host, port in addresses]
            for addresses in zip(*(server.addresses for server in servers), strict=True)
        )
        web, admin, cron, exporter = (Cache(ports, cleanup) for ports in writers)
        self._shop = Shop(web, admin, cron, exporter, nodes)

    def warm_up(self) -> None:
        """Fill the cache at full speed, so that the first command has something to show."""
        self._shop.open()
        for _ in range(WARM_UP_STEPS):
            self._do_business(PAGES_PER_STEP // 2 * self._shop.nodes)
        self._make_mistakes()

    def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        for step in count(1):
            began = time.monotonic()
            if began >= end:
                return
            crowd = 1 + 0.25 * math.sin(step / 130) + 0.1 * math.sin(step / 37)
            self._do_business(round(PAGES_PER_STEP * crowd))
            if step % STEPS_BETWEEN_MISTAKES == 0:
                self._make_mistakes()
            time.sleep(max(began + STEP_SECONDS - time.monotonic(), 0))

    def _do_business(self, pages: int) -> None:
        for _ in range(pages):
            self._shop.serve_a_page()
        for _ in range(self._shop.nodes):
            self._shop.export()

    def _make_mistakes(self) -> None:
        self._shop.undo_a_sale()
        self._shop.cache_an_old_stock_level()


def make_server() -> Server:
    return Server(
        listen=[f"tag[{writer}]:127.0.0.1:0" for writer in WRITERS],
        memory="16m",
        threads=1,
        history={"percent": 5},
    )
