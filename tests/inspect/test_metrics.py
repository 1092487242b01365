"""/metrics and /healthz."""

import http.client
import re
import signal
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from memglass import _core
from memglass.metric_families import GENERAL
from memglass.metrics import MAX_CONNECTIONS, MetricsServer


def fetch(address, path, method="GET"):
    with closing(http.client.HTTPConnection(*address, timeout=20)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def scrape(address):
    """Each sample's value, by its name followed by its label values in the labels' order."""
    status, text = fetch(address, "/metrics")
    assert status == 200
    return {
        " ".join(
            [sample.name, *(value for _, value in sorted(sample.labels.items()))]
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@pytest.fixture
def address(cache):
    with closing(MetricsServer("127.0.0.1", 0, cache.stats)) as metrics:
        metrics.start()
        yield metrics.address


def test_the_exporters_names_carry_the_right_figures(address, wire):
    wire.set("k", "1")
    wire.store("cas", "k", "2", cas=wire.gets("k").cas)
    wire.store("cas", "k", "3", cas=0)
    wire.get("absent")
    wire.ask("incr k 1")
    wire.ask("delete absent")
    wire.store("set", "big", bytes(2 << 20))

    samples = scrape(address)

    expected = {
        "memcached_up": 1,
        f"memcached_version {_core.PROTOCOL_VERSION}": 1,
        "memcached_commands_total get hit": 1,
        "memcached_commands_total get miss": 1,
        "memcached_commands_total cas hit": 1,
        "memcached_commands_total cas badval": 1,
        "memcached_commands_total incr hit": 1,
        "memcached_commands_total delete miss": 1,
        "memcached_commands_total set hit": wire.stat("cmd_set") - 2,
        "memcached_current_items": 1,
        "memcached_current_bytes": wire.stat("bytes"),
        "memcached_limit_bytes": 64 << 20,
        "memcached_current_connections": 1,
        "memcached_max_connections": 1024,
        "memcached_items_evicted_total": 0,
        "memcached_item_too_large_total": 1,
    }
    assert {name: samples.get(name) for name in expected} == expected
    per_slab = [n for name, n in samples.items() if name.startswith("memcached_slab_current_items")]
    assert sum(per_slab) == 1


def test_every_general_stat_that_is_mapped_exists(address):
    names = set(re.findall(r"^\w+", fetch(address, "/metrics")[1], re.MULTILINE))
    assert {name for name, _ in GENERAL.values()} <= names


@pytest.mark.parametrize(
    "name", ["uptime_seconds", "slab_items_evicted_time_seconds", "slab_mem_requested_bytes"]
)
def test_the_exporters_counters_without_total_keep_name_and_type(address, wire, name):
    wire.set("k", "1")
    _, text = fetch(address, "/metrics")
    assert re.search(
        rf"^# TYPE memcached_{name} counter\nmemcached_{name}[ {{]", text, re.MULTILINE
    )


def test_our_own_metrics(cache, address, incident, wire):
    wire.ask(f"delete {incident}")
    wire.store("replace", incident, "x")
    cache.drain()

    samples = scrape(address)

    assert samples["memglass_failed_writes_total deleted"] == 1
    assert samples["memglass_failed_writes_total evicted"] == 0
    assert samples["memglass_findings_total blind_overwrite"] == 1
    assert samples["memglass_audit_lag_events"] == 0
    assert samples["memglass_audit_missed_events_total"] == 0
    plugin = cache.stats("audit")["0:name"]
    assert samples[f"memglass_plugin_delivered_events_total 0 {plugin}"] == 4


def test_time_lost_to_misses_covers_all_keys(cache, address, wire):
    for key in ("a:1", "b:1"):
        wire.get(key)
        cache.advance(3)
        wire.set(key, "v")
    assert 6 <= scrape(address)["memglass_fill_seconds_total"] < 30
    wire.ask("stats reset")
    assert scrape(address)["memglass_fill_seconds_total"] == 0


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGUSR2])
def test_a_failed_reload_shows_until_one_succeeds(launch, tmp_path, signal_number):
    (file := tmp_path / "memglass.toml").write_text("")
    server = launch("--config", file, "--metrics-port", 0)
    address = "127.0.0.1", int(server.wait_for_log(r"metrics at http://[\d.]+:(\d+)/")[1])
    assert scrape(address)["memglass_last_reload_successful"] == 1

    file.write_text("memry = 1")
    server.popen.send_signal(signal_number)
    server.wait_for_log("changed nothing")
    assert scrape(address)["memglass_last_reload_successful"] == 0

    file.write_text("")
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for_log("have been read again")
    assert scrape(address)["memglass_last_reload_successful"] == 1


def test_no_client_can_add_a_series(address, wire, wire_of):
    wire.set("user:000", "x")
    before = scrape(address).keys()
    cron = wire_of("cron")
    for number in range(100, 200):
        wire.set(f"user:{number}", "x")
        cron.set(f"user:{number}", "y")
    assert scrape(address).keys() == before


def test_a_plugins_name_stays_a_label(cache):
    name = 'x"} 1\nforged{a="\\'

    def stats(group):
        return cache.stats(group) | ({"0:name": name} if group == "audit" else {})

    with closing(MetricsServer("127.0.0.1", 0, stats)) as metrics:
        metrics.start()
        assert scrape(metrics.address)[f"memglass_plugin_lag_events 0 {name}"] == 0


def test_health_follows_the_cache(cache, address):
    assert fetch(address, "/healthz") == (200, "ok\n")
    cache.stop()
    assert fetch(address, "/healthz")[0] == 503
    assert scrape(address) == {"memcached_up": 0}


def test_other_requests(address):
    assert fetch(address, "/healthz?probe=1", "HEAD") == (200, "")
    assert fetch(address, "/")[0] == 404
    assert fetch(address, "/metrics", "POST")[0] == 405


def test_idle_and_endless_requests_do_not_lock_out_a_health_check(address, make_wire):
    endless = make_wire(address)
    endless.send(b"GET /" + b"x" * 20_000)
    assert endless.rest() == b""
    idle = [make_wire(address) for _ in range(MAX_CONNECTIONS + 4)]

    assert fetch(address, "/healthz")[0] == 200
    assert idle[0].rest() == b""


def test_the_flag_serves_on_loopback(launch):
    server = launch("--metrics-port", 0)

    port = int(server.wait_for_log(r"metrics at http://127\.0\.0\.1:(\d+)/")[1])
    assert scrape(("127.0.0.1", port))["memcached_up"] == 1
    assert server.stop() == 0
