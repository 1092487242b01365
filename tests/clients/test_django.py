"""Both of Django's memcached back ends."""

import pytest

LIBRARIES = {"PyMemcacheCache": "pymemcache", "PyLibMCCache": "pylibmc"}


@pytest.fixture(params=LIBRARIES)
def cache(request, package, location, cleanup):
    backend = request.param
    package(LIBRARIES[backend])
    cache = getattr(package("django.core.cache.backends.memcached"), backend)(location, {})
    cleanup.callback(cache.close)
    return cache


def test_everyday_use(cache):
    assert cache.get_or_set("user", lambda: {"name": "男"}) == {"name": "男"}
    assert not cache.add("user", "other")
    assert cache.set_many({"a": 1, "b": [2]}) == []
    assert cache.incr("a", 10) == 11
    assert cache.get_many(["a", "b", "none"]) == {"a": 11, "b": [2]}
    assert cache.delete("a")
    with pytest.raises(ValueError, match="not found"):
        cache.incr("a")
    cache.clear()
    assert not cache.has_key("user")


# Django sends exptime -1, which pylibmc itself refuses.
@pytest.mark.parametrize("cache", ["PyMemcacheCache"], indirect=True)
def test_a_timeout_of_zero_expires_at_once(cache):
    cache.set_many({"set": 1, "touched": 2})

    cache.set("set", 1, timeout=0)
    assert cache.touch("touched", timeout=0)
    assert cache.get_many(["set", "touched"]) == {}


def test_timeouts_of_every_length(server, cache):
    day = 24 * 3600
    timeouts = {"minute": 60, "season": 90 * day, "never": None}
    for key, timeout in timeouts.items():
        cache.set(key, 1, timeout)

    server.advance(89 * day)
    assert set(cache.get_many(timeouts)) == {"season", "never"}
    server.advance(2 * day)
    assert set(cache.get_many(timeouts)) == {"never"}
