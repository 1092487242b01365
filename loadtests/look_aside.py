"""Look-aside reads: a few keys are popular, and a miss is filled as if from a database."""

from argparse import ArgumentParser

from locust import events, task

from cache_user import TTL_SECONDS, CacheUser, popular_rank, positive, value_for


class LookAside(CacheUser):
    @task
    def read_product(self) -> None:
        size = self.options.value_bytes
        rank = popular_rank(self.options.keys, self.options.zipf_exponent)
        # With the size in the key, what a run with another size left is not a wrong value.
        key = f"loadtest:product:{size}:{rank}"
        value = value_for(key, size)
        if self.cache.get(key, name="product", expect=value) is None:
            # Not set: another user may have filled it since, with something newer.
            self.cache.add(key, value, name="product", ttl=TTL_SECONDS)


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--keys", type=positive, default=100_000, help="LookAside: distinct keys")
    parser.add_argument("--value-bytes", type=positive, default=300, help="LookAside: value size")
    parser.add_argument(
        "--zipf-exponent", type=float, default=1.0, help="LookAside: skew; 0 is uniform"
    )
