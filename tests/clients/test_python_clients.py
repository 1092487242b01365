"""Python's clients of the text and binary protocols, first in what they share."""

import pytest


@pytest.fixture
def pymemcache(package, server, cleanup):
    client = package("pymemcache").Client(
        server.address, default_noreply=False, serde=package("pymemcache.serde").pickle_serde
    )
    cleanup.callback(client.close)
    return client


@pytest.fixture
def python_memcached(package, location, cleanup):
    client = package("memcache").Client([location], cache_cas=True)
    cleanup.callback(client.disconnect_all)
    return client


@pytest.fixture
def pylibmc_text(package, location):
    return package("pylibmc").Client([location], behaviors={"cas": True})


@pytest.fixture
def pylibmc_binary(package, location):
    return package("pylibmc").Client([location], binary=True, behaviors={"cas": True})


@pytest.fixture
def bmemcached(package, location, cleanup):
    client = package("bmemcached").Client([location])
    cleanup.callback(client.disconnect_all)
    return client


def clients(*names):
    return pytest.mark.parametrize("client", names, indirect=True)


@pytest.fixture
def client(request):
    return request.getfixturevalue(request.param)


TEXT_FIRST = ("pymemcache", "python_memcached", "pylibmc_text", "pylibmc_binary")
every_client = clients(*TEXT_FIRST, "bmemcached")


@clients("pymemcache", "python_memcached", "pylibmc_text", "bmemcached")
def test_the_feature_flag(client):
    key = "config:feature_flag"

    assert not client.replace(key, "true", 900)
    assert client.get(key) is None
    assert client.add(key, "false", 900)
    assert not client.add(key, "true", 900)
    assert client.get(key) == "false"
    assert client.replace(key, "true", 900)
    assert client.get(key) == "true"


def test_pylibmc_raises_for_a_replace_that_misses_in_binary(package, pylibmc_binary):
    with pytest.raises(package("pylibmc").NotFound):
        pylibmc_binary.replace("flag", "true", 900)
    assert pylibmc_binary.add("flag", "false", 900)
    assert pylibmc_binary.replace("flag", "true", 900)
    assert pylibmc_binary.get("flag") == "true"


@every_client
def test_values_keep_their_types(client):
    for value in ["男", b"\r\nEND\r\n\xff", 42, {"cart": [1, 2]}, bytes(range(256)) * 2000]:
        assert client.set("k", value)
        assert client.get("k") == value


@every_client
def test_many_keys_at_once(client):
    values = {f"product:{n}": f"value {n}" for n in range(2000)}

    assert client.set_multi(values) == []
    assert client.get_multi([*values, "none"]) == values
    client.delete_multi(list(values)[1:])
    assert client.get_multi(list(values)) == {"product:0": "value 0"}


@every_client
def test_counters(client):
    client.set("hits", 99)

    assert client.incr("hits", 1) == 100
    assert client.decr("hits", 95) == 5
    assert client.get("hits") == 5
    assert client.decr("hits", 10) == 0


@every_client
def test_expiry_and_flush(server, client):
    client.set("brief", "a", 10)
    client.set("lasting", "b", 1000)
    server.advance(11)

    assert client.get_multi(["brief", "lasting"]) == {"lasting": "b"}
    client.flush_all()
    assert client.get("lasting") is None


@clients(*TEXT_FIRST)
def test_append_prepend_and_touch(server, client):
    client.set("k", b"b", 10)

    assert client.append("k", b"c")
    assert client.prepend("k", b"a")
    assert client.touch("k", 1000)
    assert not client.touch("none", 1000)
    server.advance(11)
    assert client.get("k") == b"abc"


@clients("pymemcache", "pylibmc_text", "pylibmc_binary", "bmemcached")
def test_cas(client):
    client.set("stock", 10)
    stock, token = client.gets("stock")

    assert client.cas("stock", stock - 1, token)
    assert not client.cas("stock", stock - 2, token)
    assert client.get("stock") == 9


def test_python_memcached_remembers_the_cas_token_itself(python_memcached):
    python_memcached.set("stock", 10)

    assert python_memcached.gets("stock") == 10
    assert python_memcached.cas("stock", 9)
    assert not python_memcached.cas("stock", 8)


@clients("python_memcached", "pylibmc_text", "pylibmc_binary")
def test_stats(client):
    client.set("k", "a")
    [(_, stats)] = client.get_stats()
    assert int(stats["curr_items"]) == 1


@clients("pylibmc_text", "pylibmc_binary")
def test_pylibmc_creates_no_counter_by_incr(package, client):
    with pytest.raises(package("pylibmc").NotFound):
        client.incr("none")


def test_pymemcache_by_default_stays_in_step_after_an_error_that_it_never_sees(
    package, server, cleanup
):
    client = package("pymemcache").Client(server.address)
    cleanup.callback(client.close)
    client.set("k", b"old")
    client.set("k", bytes(2_000_000))
    client.set("other", b"a")

    assert client.get_many(["k", "other"]) == {"other": b"a"}
    assert client.version() == b"1.6.45"
    assert client.stats()[b"curr_items"] == 1
