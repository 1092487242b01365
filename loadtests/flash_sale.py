"""A flash sale: every user buys from one stock count with gets and cas.

Buyers report each unit that they win to one ledger, outside the cache. It lives on the master,
or in the only process, and fails the run if more was sold than there was.
"""

import logging
from argparse import ArgumentParser
from contextlib import closing, suppress

from locust import events, task
from locust.env import Environment
from locust.rpc import Message
from locust.runners import WorkerRunner

from cache_client import CacheClient, RequestFailed
from cache_user import CacheUser, positive

STOCK_KEY = "loadtest:sale:stock"


class FlashSale(CacheUser):
    @task
    def buy(self) -> None:
        value, token = self.cache.gets(STOCK_KEY, name="stock")
        if value is None:
            return
        left = parse_stock(self.cache, value, self.options.stock)
        if left > 0 and self.cache.cas(STOCK_KEY, b"%d" % (left - 1), token, name="stock"):
            # The count that this buyer lowered serves as the unit's serial number.
            self.environment.runner.send_message("sold", left)


def parse_stock(cache: CacheClient, value: bytes, stock: int) -> int:
    if not value.isdigit() or int(value) > stock:
        cache.fail("check", "stock", "wrong value")
    return int(value)


class Ledger:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.cache: CacheClient | None = None
        self.stock = 0
        self.units_sold: set[int] = set()

    def open_sale(self, **_: object) -> None:
        self.cache = None
        if FlashSale not in self.environment.user_classes:
            return
        self.cache = CacheClient(self.environment, self.environment.host)
        self.stock = self.environment.parsed_options.stock
        self.units_sold = set()
        with suppress(RequestFailed):
            self.cache.set(STOCK_KEY, b"%d" % self.stock, name="stock")

    def record(self, msg: Message, **_: object) -> None:
        if msg.data in self.units_sold:
            with suppress(RequestFailed):
                self.cache.fail("check", "stock", "oversold: a unit went to two buyers")
        self.units_sold.add(msg.data)

    def close_sale(self, **_: object) -> None:
        if self.cache is None:
            return
        # Workers may still be buying. Counting before reading can only understate the total.
        sold = len(self.units_sold)
        with closing(self.cache), suppress(RequestFailed):
            value = self.cache.get(STOCK_KEY, name="stock")
            if value is None:
                self.cache.fail("check", "stock", "the count is gone, so it cannot be checked")
            left = parse_stock(self.cache, value, self.stock)
            logging.info("Flash sale: %d of %d units sold, %d left", sold, self.stock, left)
            if sold + left > self.stock:
                self.cache.fail("check", "stock", "oversold: sold units are still in stock")


@events.init.add_listener
def keep_the_ledger(environment: Environment, **_: object) -> None:
    if not isinstance(environment.runner, WorkerRunner):
        ledger = Ledger(environment)
        environment.events.test_start.add_listener(ledger.open_sale)
        environment.runner.register_message("sold", ledger.record)
        environment.events.test_stop.add_listener(ledger.close_sale)


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--stock", type=positive, default=10_000, help="FlashSale: units for sale")
