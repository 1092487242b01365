"""Small logins that are in use, beside a flood of large pages that nobody reads."""

import random
import secrets
from argparse import ArgumentParser

from locust import events, task

from cache_user import TTL_SECONDS, CacheUser, positive, value_for

LOGIN_BYTES = 300
PAGE_BYTES = (20_000, 100_000)
VISITS_PER_PAGE = 3


class PageFlood(CacheUser):
    """Each `visitor miss` is somebody who was logged out to make room for a page."""

    def on_start(self) -> None:
        self.logins: list[str] = []

    @task
    def crawl_and_visit(self) -> None:
        if len(self.logins) < self.options.visitors:
            key = f"loadtest:visitor:{secrets.token_hex(16)}"
            self.log_in(key)
            self.logins.append(key)
            return
        page = random.randbytes(random.randint(*PAGE_BYTES))
        self.cache.set(f"loadtest:page:{secrets.token_hex(16)}", page, name="page", ttl=TTL_SECONDS)
        for key in random.choices(self.logins, k=VISITS_PER_PAGE):
            if self.cache.get(key, name="visitor", expect=value_for(key, LOGIN_BYTES)) is None:
                self.log_in(key)

    def log_in(self, key: str) -> None:
        self.cache.set(key, value_for(key, LOGIN_BYTES), name="visitor", ttl=TTL_SECONDS)


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--visitors", type=positive, default=1000, help="PageFlood: logins that each user keeps"
    )
