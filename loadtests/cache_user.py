"""The base class of every scenario, and what they share."""

import functools
import hashlib
import itertools
import logging
import random
import sys
from argparse import ArgumentParser

from locust import User, constant_throughput, events
from locust.env import Environment
from locust.exception import LocustError
from locust.runners import WorkerRunner

from cache_client import CacheClient

# What a run leaves in the cache goes away by itself.
TTL_SECONDS = 3600


class CacheUser(User):
    """A Locust user with its own connections to the nodes in `--host`, as `self.cache`."""

    abstract = True

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self.options = environment.parsed_options
        self.cache = CacheClient(environment, self.host)

    def wait_time(self) -> float:
        rate = self.options.tasks_per_second
        return constant_throughput(rate)(self) if rate > 0 else 0

    def on_stop(self) -> None:
        self.cache.close()


def value_for(key: str, size: int) -> bytes:
    """Bytes that depend only on the key, so that any user on any worker can check a read."""
    return hashlib.shake_128(key.encode()).digest(size)


def popular_rank(keys: int, exponent: float) -> int:
    """A number below `keys`, drawn by Zipf's law: 0 is the most popular."""
    return random.choices(range(keys), cum_weights=_cumulative_zipf_weights(keys, exponent))[0]


@functools.lru_cache(maxsize=4)
def _cumulative_zipf_weights(keys: int, exponent: float) -> list[float]:
    return list(itertools.accumulate(rank**-exponent for rank in range(1, keys + 1)))


def positive(text: str) -> int:
    """An argparse type."""
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tasks-per-second", type=float, default=0.0, help="Each user's pace; 0 is flat out"
    )
    # Locust's own default is every interface, with no login.
    parser.set_defaults(web_host="127.0.0.1", master_bind_host="127.0.0.1")


@events.init.add_listener
def check_the_connection_options(environment: Environment, **_: object) -> None:
    # Otherwise only the workers would fail, and their master would report a clean, empty run.
    if environment.parsed_options.headless and not isinstance(environment.runner, WorkerRunner):
        try:
            CacheClient(environment, environment.host)
        except (LocustError, ValueError) as error:
            sys.exit(f"cannot connect: {error}")


@events.test_start.add_listener
def state_the_unit(environment: Environment, **_: object) -> None:
    if not isinstance(environment.runner, WorkerRunner):
        logging.info("Response times are in microseconds, wherever Locust says ms")
