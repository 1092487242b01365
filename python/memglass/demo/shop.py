"""What the shop's programs do to the cache, mistakes included."""

import random
import time
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

from memglass.demo.cache import Cache

INCIDENT_KEY = "product:1001:status"
# For each node, so that a pool is as full as a lone server.
PRODUCTS = 2000
FIRST_PRODUCT = 1001
CUSTOMERS = 400
MINUTE, HOUR = 60, 3600


class Kind(NamedTuple):
    """Something that the shop caches, with the least and the most of its size and TTL."""

    key: str
    sizes: tuple[int, int]
    ttls: tuple[int, int]


PAGE = Kind("product:{}:html", (2000, 6000), (MINUTE, 20 * MINUTE))
PRICE = Kind("price:{}", (30, 50), (4, 16))
SEARCH = Kind("search:{}", (600, 1800), (15, MINUTE))
CART = Kind("cart:{}", (300, 1500), (HOUR, HOUR))
LOGIN = Kind("session:{}", (500, 700), (HOUR, HOUR))


@dataclass
class Shop:
    """Each cache is a writer, with connections of its own."""

    web: Cache
    admin: Cache
    cron: Cache
    exporter: Cache
    nodes: int
    dice: random.Random = field(default_factory=lambda: random.Random(1))
    exports: int = 0

    def __post_init__(self) -> None:
        self.cookies = [self.dice.randbytes(16).hex() for _ in range(CUSTOMERS)]

    def open(self) -> None:
        """Store what earlier visitors would have left."""
        for product in range(PRODUCTS * self.nodes):
            self.fill(PAGE, FIRST_PRODUCT + product)
        for customer, cookie in enumerate(self.cookies):
            self.fill(LOGIN, cookie)
            self.fill(CART, customer)

    def serve_a_page(self) -> None:
        customer = self.dice.randrange(CUSTOMERS)
        # A few products get most of the visits.
        product = int(PRODUCTS * self.nodes * self.dice.random() ** 3)
        self.read(LOGIN, self.cookies[customer])
        self.read(PAGE, FIRST_PRODUCT + product)
        self.read(PRICE, FIRST_PRODUCT + product % 300)
        self.read(CART, customer)
        chance = self.dice.random()
        if chance < 0.03:
            self.web.delete(CART.key.format(customer))  # A checkout.
        elif chance < 0.25:
            words = self.dice.randbytes(1 if chance < 0.2 else 8)  # Common ones, or like no others.
            self.read(SEARCH, f"{crc32(words):08x}")

    def read(self, kind: Kind, name: int | str) -> None:
        if self.web.get(kind.key.format(name)) is None:
            self.fill(kind, name)

    def fill(self, kind: Kind, name: int | str) -> None:
        # Random bytes, since a filler that compresses would never fill the cache.
        value = self.dice.randbytes(self.dice.randint(*kind.sizes))
        self.web.set(kind.key.format(name), value, self.dice.randint(*kind.ttls))

    def export(self) -> None:
        """The memory hog: a job caches large files that nobody asks for."""
        self.exports += 1
        self.exporter.set(f"export:{self.exports}:csv", self.dice.randbytes(60_000), HOUR)

    def undo_a_sale(self) -> None:
        """The incident: a job writes back the status that it read before the operator's change."""
        self.admin.delete(INCIDENT_KEY)
        self.admin.set(INCIDENT_KEY, b"on_sale", HOUR)
        time.sleep(0.2)
        self.cron.set(INCIDENT_KEY, b"sold_out", HOUR)

    def cache_an_old_stock_level(self) -> None:
        """The stock changes between a reader's miss and its fill."""
        key = f"stock:{FIRST_PRODUCT + self.dice.randrange(PRODUCTS)}"
        if self.web.get(key) is None:
            self.admin.delete(key)
            self.web.set(key, b"12 in stock", MINUTE)
