"""Look-aside reads of JSON documents, which compress as an application's do."""

import json
import random
from argparse import ArgumentParser
from datetime import UTC, datetime
from typing import Any

from locust import events, task

from cache_user import TTL_SECONDS, CacheUser, popular_rank, positive

MATERIALS = ["oak", "walnut", "steel", "linen", "wool", "glass", "rattan", "marble"]
ARTICLES = ["chair", "table", "lamp", "rug", "shelf", "desk", "sofa", "mirror", "stool"]
CITIES = ["Lisbon", "Osaka", "Nairobi", "Toronto", "Leipzig", "Valparaíso", "Adelaide"]
STATUSES = ["placed", "paid", "packed", "shipped", "delivered", "returned"]


class JsonValues(CacheUser):
    @task
    def read_order(self) -> None:
        number = popular_rank(self.options.orders, exponent=0.9)
        key, value = f"loadtest:order:{number}", order(number)
        if self.cache.get(key, name="order", expect=value) is None:
            self.cache.add(key, value, name="order", ttl=TTL_SECONDS)


def order(number: int) -> bytes:
    """About 1 KB that depends only on the number, so that any user can check a read."""
    rng = random.Random(number)
    lines = [order_line(rng) for _ in range(rng.randint(1, 8))]
    placed = datetime.fromtimestamp(rng.randrange(1_700_000_000, 1_800_000_000), UTC)
    document = {
        "id": number,
        "reference": rng.randbytes(8).hex(),
        "status": rng.choice(STATUSES),
        "placed_at": placed.isoformat(),
        "customer": {"id": rng.randrange(10**6), "city": rng.choice(CITIES)},
        "lines": lines,
        "total_cents": sum(line["quantity"] * line["price_cents"] for line in lines),
        "is_gift": rng.random() < 0.1,
    }
    return json.dumps(document).encode()


def order_line(rng: random.Random) -> dict[str, Any]:
    material, article, sku = rng.choice(MATERIALS), rng.choice(ARTICLES), rng.randrange(10**5)
    return {
        "sku": sku,
        "title": f"{material.title()} {article}",
        "url": f"https://shop.example/products/{material}-{article}-{sku}",
        "quantity": rng.randint(1, 4),
        "price_cents": rng.randrange(10, 900) * 100 - 1,
        "currency": "EUR",
    }


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--orders", type=positive, default=200_000, help="JsonValues: distinct documents"
    )
