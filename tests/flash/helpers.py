"""Getting values onto flash."""

import random

from support.process import wait_until


def noise(seed, size=5000):
    return random.Random(seed).randbytes(size)


def put_on_flash(wire, values, **options):
    """For a server with an `item_age` of 0. Returns the values once they are there."""
    before = wire.stat("extstore_objects_used")
    for key, value in values.items():
        wire.set(key, value, **options)
    wait_until(lambda: wire.stat("extstore_objects_used") == before + len(values))
    return values


def get_many(wire, keys):
    wire.send(f"get {' '.join(keys)}\r\n")
    return {key: item.value for key, item in wire.items().items()}
