"""Memory pressure: ever more keys in mixed sizes, so that the cache must keep evicting."""

import random
import secrets

from locust import task

from cache_user import TTL_SECONDS, CacheUser, value_for

# Steps of a tenth, from 100 B to about 100 KB, reach nearly every size class.
SIZES = [int(100 * 1.1**step) for step in range(73)]


class MemoryPressure(CacheUser):
    def on_start(self) -> None:
        self.prefix = f"loadtest:blob:{secrets.token_hex(8)}"
        self.written = 0

    def blob(self, number: int) -> tuple[str, bytes]:
        key = f"{self.prefix}:{number}"
        return key, value_for(key, SIZES[number % len(SIZES)])

    @task
    def write_and_read_back(self) -> None:
        key, value = self.blob(self.written)
        self.cache.set(key, value, name="blob", ttl=TTL_SECONDS)
        self.written += 1
        # An earlier blob may have been evicted, but it must not be damaged.
        key, value = self.blob(random.randrange(self.written))
        self.cache.get(key, name="blob", expect=value)
