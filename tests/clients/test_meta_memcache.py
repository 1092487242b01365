"""meta-memcache, a client of the meta protocol, and its defences against a stampede."""

import pytest


@pytest.fixture
def meta(package):
    return package("meta_memcache")


@pytest.fixture
def client(meta, server):
    return meta.CacheClient.cache_client_from_servers(
        servers=[meta.ServerAddress(*server.address)],
        connection_pool_factory_fn=meta.connection_pool_factory_builder(recv_timeout=20),
    )


def test_modes(meta, client):
    assert not client.set("flag", "true", 900, set_mode=meta.SetMode.REPLACE)
    assert client.set("flag", "false", 900, set_mode=meta.SetMode.ADD)
    assert client.set("flag", "true", 900, set_mode=meta.SetMode.REPLACE)
    assert client.get("flag") == "true"
    assert client.delete("flag")
    assert not client.delete("flag")


def test_many_keys_among_them_ones_that_need_base64(meta, client):
    values = {meta.Key(name): {"name": name} for name in ["plain", "with space", "男", "k" * 300]}
    for key, value in values.items():
        assert client.set(key, value, 100)

    assert client.multi_get([*values, meta.Key("none")]) == values | {meta.Key("none"): None}


def test_cas(client):
    client.set("stock", 10, 100)
    stock, token = client.get_cas("stock")

    assert client.set("stock", stock - 1, 100, cas_token=token)
    assert not client.set("stock", stock - 2, 100, cas_token=token)
    assert client.get("stock") == 9


def test_counters(client):
    assert client.delta_and_get("hits", 1) is None
    assert client.delta_initialize_and_get("hits", 1, initial_value=10, initial_ttl=100) == 10
    assert client.delta_and_get("hits", -3) == 7


def test_only_one_reader_is_told_to_refresh_an_item_about_to_expire(meta, server, client):
    policy = meta.RecachePolicy(ttl=30)
    client.set("page", "old", 100)
    assert client.get("page", recache_policy=policy) == "old"
    server.advance(80)

    assert [client.get("page", recache_policy=policy) for _ in range(3)] == [None, "old", "old"]


def test_a_stale_item_is_served_while_one_reader_refreshes_it(meta, client):
    client.set("page", "old", 100)
    assert client.delete("page", stale_policy=meta.StalePolicy(mark_stale_on_deletion_ttl=30))

    assert [client.get("page") for _ in range(3)] == [None, "old", "old"]


def test_readers_wait_for_the_one_that_holds_the_lease(meta, client):
    policy = meta.LeasePolicy()
    missing, token = client.get_or_lease_cas("page", policy)

    def fill_meanwhile(_seconds):
        assert client.set("page", "new", 100, cas_token=token)

    assert missing is None
    assert client.get_or_lease("page", policy, lease_wait_fn=fill_meanwhile) == "new"
