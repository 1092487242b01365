"""Login records: made with add, renewed with replace, and never brought back once gone."""

import random
import secrets
from argparse import ArgumentParser
from typing import NamedTuple

from locust import events, task

from cache_user import CacheUser, positive

REVOKED_SHARE = 0.05


class Login(NamedTuple):
    key: str
    visits: int

    @property
    def record(self) -> bytes:
        return f"{self.key} visits={self.visits}".encode()


class Logins(CacheUser):
    login: Login | None = None

    @task
    def visit(self) -> None:
        # If a request fails, the record's state is unknown and the user stays logged out.
        login, self.login = self.login, None
        self.login = self.renew(login) if login else self.log_in()

    def log_in(self) -> Login:
        login = Login(f"loadtest:login:{secrets.token_hex(16)}", visits=0)
        ttl = self.options.login_ttl
        self.cache.add(login.key, login.record, name="login", ttl=ttl, expect=True)
        return login

    def renew(self, login: Login) -> Login | None:
        """None means NOT_STORED: the user must log in again."""
        if random.random() < REVOKED_SHARE:
            self.cache.delete(login.key, name="login")
            is_gone = True
        else:
            is_gone = self.cache.get(login.key, name="login", expect=login.record) is None
        renewed = login._replace(visits=login.visits + 1)
        stored = self.cache.replace(
            login.key,
            renewed.record,
            name="login",
            ttl=self.options.login_ttl,
            # A record that was just read may still expire or be evicted before this arrives.
            expect=False if is_gone else None,
        )
        return renewed if stored else None


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--login-ttl", type=positive, default=900, help="Logins: seconds that a record lasts"
    )
