"""Each finding, played as the story that it is named for."""

import time

import pytest
from pymemcache.client.base import Client
from pymemcache.exceptions import MemcacheClientError
from pymemcache.serde import pickle_serde

from support import binary

DAY = 86400


def test_two_buyers_sell_the_last_unit_twice(cache, client_of, diagnosis):
    first, second = client_of("web1"), client_of("web2")
    client_of("admin").set("stock:7", b"1")
    assert first.get("stock:7") == second.get("stock:7") == b"1"

    assert first.set("stock:7", b"0")
    assert second.set("stock:7", b"0")

    assert diagnosis() == [("lost_update", "stock:*", 1)]
    event = cache.events[-1]
    assert (event.writer, event.previous.writer) == ("web2", "web1")


def test_an_update_is_lost_between_two_connections_of_one_writer(client_of, diagnosis, run):
    first, second = client_of("web1"), client_of("web1")
    first.set("cart:7", b"tea")
    with_milk, with_jam = first.get("cart:7") + b",milk", second.get("cart:7") + b",jam"
    assert first.replace("cart:7", with_milk)
    assert second.replace("cart:7", with_jam)

    assert diagnosis() == [("lost_update", "cart:*", 1)]
    assert "another connection changed it" in " ".join(run("doctor").split())


@pytest.mark.parametrize("command", ["set", "replace"])
def test_a_job_overwrites_the_operators_sale(client_of, ask, diagnosis, command):
    admin, cron = client_of("admin"), client_of("cron")
    admin.set("product:1001:status", b"on_sale")

    assert getattr(cron, command)("product:1001:status", b"sold_out")

    assert admin.get("product:1001:status") == b"sold_out"
    assert diagnosis() == [("blind_overwrite", "product:*:status", 1)]
    example = ask("doctor")[0]["example"]
    assert (example["writer"], example["previous"]["writer"]) == ("cron", "admin")


def test_cas_stops_the_job(cache, client_of):
    admin, cron = client_of("admin"), client_of("cron")
    cron.set("product:1001:status", b"sold_out")
    stale, token = cron.gets("product:1001:status")
    admin.get("product:1001:status")
    admin.set("product:1001:status", b"on_sale")

    assert not cron.cas("product:1001:status", stale, token)

    assert admin.get("product:1001:status") == b"on_sale"
    assert (cache.events[-1].op, cache.events[-1].outcome) == ("cas", "exists")
    assert cache.findings == []


def test_two_services_serialize_one_key_differently(cache, cleanup, client_of, ask, diagnosis):
    pickler = Client(cache.door("cron"), serde=pickle_serde, default_noreply=False)
    cleanup.callback(pickler.close)
    client_of("web1").set("user:42:profile", b'{"name": "x"}')
    cache.advance(60)

    assert pickler.set("user:42:profile", {"name": "x"})

    assert diagnosis() == [("flags_changed", "user:*:profile", 1)]
    example = ask("doctor")[0]["example"]
    assert (example["previous"]["flags"], example["flags"]) == (0, 1)


def test_writing_back_what_was_read_keeps_stale_data_alive(cache, client_of, diagnosis):
    web = client_of("web1")
    web.set("price:9", b"100", 60)

    def serve_for(seconds):
        for _ in range(seconds // 10):
            cache.advance(10)
            assert web.set("price:9", web.get("price:9"), 60)

    serve_for(170)
    assert diagnosis() == []
    serve_for(30)
    assert [group[:2] for group in diagnosis()] == [("ttl_kept_alive", "price:*")]


def test_a_job_keeps_storing_a_ranking_that_no_longer_changes(cache, wire_of, diagnosis, run):
    cron = wire_of("cron")
    for _ in range(8):
        cron.set("ranking", "tea,jam", exptime=120)
        cache.advance(60)

    assert [group[:2] for group in diagnosis()] == [("ttl_kept_alive", "ranking")]
    assert "If a job stores these keys, check that its source" in run("doctor")


@pytest.mark.parametrize(
    "request_line", ["set k:1 0 {} 1\r\nx", "touch k:1 {}", "ms k:1 1 T{}\r\nx"]
)
def test_an_exptime_in_milliseconds(wire, diagnosis, request_line):
    wire.set("k:1", "x")
    reply = wire.ask(request_line.format(int(time.time() + 60) * 1000))
    assert reply in ("STORED", "TOUCHED", "HD")
    assert wire.store("append", "k:1", "y") == "STORED"
    assert diagnosis() == [("far_future", "k:*", 1)]


def test_a_value_over_the_size_limit(wire, diagnosis, run):
    assert wire.store("set", "page:1", bytes(2 << 20)).startswith("SERVER_ERROR")
    assert diagnosis() == [("too_large", "page:*", 1)]
    assert "could not store 2 MiB" in run("doctor")


@pytest.mark.parametrize(
    "request_line",
    [
        "set {} 0 0 1\r\nx",
        "cas {} 0 0 1 7\r\nx",
        "ms {} 1\r\nx",
        "incr {} 1",
        "touch {} 60",
        "delete {}",
    ],
)
@pytest.mark.parametrize(
    ("key", "fault"), [("search:green tea", "after a space"), ("search:" + "x" * 250, "250 bytes")]
)
def test_a_key_made_of_what_a_user_typed(wire, ask, run, request_line, key, fault):
    assert wire.ask(request_line.format(key)).startswith("CLIENT_ERROR")
    assert [group["finding"] for group in ask("doctor")] == ["bad_key"]
    assert fault in " ".join(run("doctor").split("Fix:")[0].split())


def test_a_binary_key_of_over_250_bytes(wire, ask, run):
    wire.send(binary.store(binary.Op.SET, b"search:" + b"x" * 250, b"results"))
    assert binary.read(wire).status == binary.Status.INVALID
    assert [group["finding"] for group in ask("doctor")] == ["bad_key"]
    assert "250 bytes" in " ".join(run("doctor").split("Fix:")[0].split())


@pytest.mark.parametrize("request_line", ["set k 0 soon 1\r\nx", "incr k one", "ms k 1 Tx\r\nx"])
def test_other_malformed_requests_do_not_blame_the_key(wire, diagnosis, request_line):
    assert wire.ask(request_line).startswith("CLIENT_ERROR")
    assert diagnosis() == []


def test_incr_of_a_pickled_number(cache, cleanup, diagnosis):
    web = Client(cache.door("web1"), serde=pickle_serde, default_noreply=False)
    cleanup.callback(web.close)
    web.set("balance:7", 10.0)

    with pytest.raises(MemcacheClientError):
        web.incr("balance:7", 1)

    assert diagnosis() == [("not_a_number", "balance:*", 1)]


def test_a_ttl_of_90_days_reads_as_1970(client_of, ask, diagnosis):
    web = client_of("web1")

    assert web.set("report:2024", b"totals", 90 * DAY)

    assert web.get("report:2024") is None
    assert diagnosis() == [("expired_on_arrival", "report:*", 1)]
    assert ask("explain", "report:2024")["state"] == "expired"


def test_90_days_as_a_unix_time_is_kept(cache, client_of):
    web = client_of("web1")
    web.set("report:2024", b"totals", int(time.time()) + 90 * DAY)
    assert web.get("report:2024") == b"totals"
    assert cache.findings == []


@pytest.mark.memglass(memory="4m", doctor={"expected": ["never_read:filler:*"]})
def test_a_login_is_evicted_before_its_renewal(client_of, evict, ask, diagnosis):
    web = client_of("web1")
    assert web.add("login:31337", b"user=7", 1800)
    evict("login:31337")

    assert not web.replace("login:31337", b"user=7", 1800)

    assert diagnosis() == [("write_after_eviction", "login:*", 1)]
    assert ask("doctor")[0]["example"]["reason"] == "evicted"


@pytest.mark.memglass(memory="4m", doctor={"expected": ["never_read:filler:*"]})
def test_every_write_that_needs_the_evicted_key_is_flagged(wire, evict, diagnosis):
    wire.set("hits:1", "5")
    token = wire.gets("hits:1").cas
    evict("hits:1")

    assert wire.store("cas", "hits:1", "6", cas=token) == "NOT_FOUND"
    assert wire.store("append", "hits:1", "0") == "NOT_STORED"
    assert wire.ask("incr hits:1 1") == "NOT_FOUND"
    assert wire.store("add", "hits:1", "6") == "STORED"

    assert diagnosis() == [("write_after_eviction", "hits:*", 3)]


def test_a_length_counted_in_characters(wire, wire_of, diagnosis):
    wire.set("user:1001", "女")

    assert wire_of("web1").ask("replace user:1001 0 0 1", "男") == "CLIENT_ERROR bad data chunk"

    assert wire.get("user:1001") == "女".encode()
    assert diagnosis() == [("bad_length", "user:*", 1)]


def test_pymemcache_reports_success_for_a_value_that_is_too_large(cache, cleanup, ask, diagnosis):
    web = Client(cache.door("web1"))
    cleanup.callback(web.close)

    assert web.set("page:12", bytes(2 << 20)) is True

    assert web.get("page:12") is None
    assert diagnosis() == [("hidden_error", "page:*", 1)]
    assert ask("doctor")[0]["example"]["outcome"] == "too_large"


def test_a_noreply_incr_of_text_is_a_hidden_error(wire, diagnosis, run):
    wire.set("visits:1", "many")
    assert wire.ask("incr visits:1 1 noreply", "mn") == "MN"
    assert diagnosis() == [("hidden_error", "visits:*", 1)]
    assert "Store the counter as plain digits" in run("doctor")


def test_doctor_groups_by_pattern_with_the_largest_first(wire, wire_of, ask, diagnosis):
    cron = wire_of("cron")
    for key in ["banner:1", *(f"product:{number}:status" for number in range(1001, 1004))]:
        wire.set(key, "new")
        cron.set(key, "old")

    assert diagnosis() == [
        ("blind_overwrite", "product:*:status", 3),
        ("blind_overwrite", "banner:*", 1),
    ]
    largest = ask("doctor")[0]
    assert list(largest)[:5] == ["finding", "pattern", "count", "example", "severity"]
    assert largest["example"]["key"] == "product:1003:status"


def test_doctor_keeps_a_bounded_number_of_groups(cache, wire, diagnosis):
    letters = str.maketrans("0123456789", "ghijklmnop")
    keys = [str(number).translate(letters) for number in range(10_000)]
    wire.send("".join(f"set {key} 0 {90 * DAY} 1 noreply\r\nx\r\n" for key in keys))

    assert wire.stat("findings_expired_on_arrival") == len(keys)
    assert 0 < len(diagnosis()) <= 2_000
