from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def rule(cache):
    """`rule(**settings)` loads one rule, named `shop`, for the keys `p:*`."""
    return lambda **settings: cache.reload(rules=[{"name": "shop", "keys": ["p:*"]} | settings])


@pytest.fixture
def actions(cache):
    """What rules have done, in order."""
    return lambda: [event.rule.action for event in cache.events if event.rule]


@pytest.fixture
def in_thread(cleanup):
    """`in_thread(function, *args)` returns a future."""
    return cleanup.enter_context(ThreadPoolExecutor(64)).submit
