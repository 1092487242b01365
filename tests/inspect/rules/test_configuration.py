"""Reading rules, loading them again, and reporting on them."""

import signal
import time
import tomllib
from urllib.request import urlopen

import pytest

import memglass
from memglass.config import sources
from memglass.errors import ConfigError

FILE = '[[rules]]\nname = "shop"\nkeys = ["p:*"]\nwriters = ["admin"]\nmax_memory = "10%"\n'
SHOP = {"name": "shop", "keys": ["p:*"]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rules": SHOP}, r"each of which begins with \[\[rules\]\]"),
        ({"rules": [{"keys": ["p:*"]}]}, "rule number 1 needs a name"),
        ({"rules": [SHOP | {"name": "a b"}]}, "a name is 1 to 64"),
        ({"rules": [{"name": "shop"}]}, "rule shop: keys needs at least one"),
        ({"rules": [SHOP | {"keys": ["p\n"]}]}, "rule shop: keys: write ?"),
        ({"rules": [SHOP | {"drop_race": True}]}, "rule shop: .*drop_races"),
        ({"rules": [SHOP | {"mode": "audit"}]}, 'rule shop: mode: expected "enforce" or "report"'),
        ({"rules": [SHOP | {"max_age": 0}]}, "rule shop: max_age: expected a whole number from 1"),
        ({"rules": [SHOP | {"writers": [""]}]}, "rule shop: writers: expected"),
        ({"rules": [SHOP | {"writers": ["10.0.3.0/24"]}]}, "rule shop: writers takes names"),
        ({"rules": [SHOP | {"writers": ["2001:db8::/48"]}]}, "rule shop: writers takes names"),
        ({"rules": [SHOP | {"max_memory": "101%"}]}, "rule shop: max_memory: expected a share"),
        ({"rules": [SHOP | {"max_memory": 10}]}, "rule shop: max_memory must be .* add a unit"),
        ({"rules": [SHOP, SHOP]}, "two rules have the name shop"),
        (
            {"rules": [SHOP | {"max_memory": "1m", "reserve_memory": "10%"}]},
            r"rule shop: reserve_memory \(10%\) is above its max_memory \(1MiB\)",
        ),
        (
            {"rules": [SHOP | {"name": name, "reserve_memory": "46%"} for name in "ab"]},
            r"92.0% .* 90% at most: rule a \(46%\), rule b",
        ),
        ({"rules": [SHOP | {"require_cas": True}], "cas": False}, "rule shop: .* -C"),
        ({"rules": [SHOP | {"max_memory": "1m"}], "evictions": False}, "rule shop: .* -M"),
    ],
)
def test_a_fault_names_its_rule(settings, message):
    with pytest.raises(ConfigError, match=message):
        memglass.Server(**settings)


def test_the_printed_settings_load_again(tmp_path):
    rules = [SHOP | {"max_memory": "1.5m", "reserve_memory": "0.5%", "writers": "admin"}]
    config = memglass.Server(rules=rules).config
    (tmp_path / "all.toml").write_text(sources.as_toml(config))
    assert memglass.Server(tmp_path / "all.toml").config.rules == config.rules
    assert tomllib.loads(sources.as_toml(memglass.Server().config) + FILE)["rules"]


@pytest.mark.memglass(rules=[SHOP | {"max_age": 5}])
def test_the_fixture_takes_rules(memglass_server, make_wire):
    make_wire(memglass_server).set("p:1", "v")
    assert memglass_server.events[0].ttl == 5


def test_sighup_loads_rules_and_a_bad_file_changes_nothing(launch, make_wire, tmp_path):
    def hang_up(text, is_done):
        file.write_text(text)
        server.popen.send_signal(signal.SIGHUP)
        deadline = time.monotonic() + 20
        while not is_done():
            assert time.monotonic() < deadline, server.log
            time.sleep(0.02)

    file = tmp_path / "memglass.toml"
    file.write_text("")
    server = launch("--config", file)
    wire = make_wire(server)
    wire.set("p:1", "kept")
    hang_up(FILE, lambda: wire.stats("rules"))
    hang_up(FILE + "max_age = soon\n", lambda: "line 6" in server.log)
    hang_up(FILE + FILE, lambda: "two rules have the name shop" in server.log)
    assert wire.ask("delete p:1") == "CLIENT_ERROR refused by rule shop"
    assert wire.get("p:1") == b"kept"


def test_counts_and_names_outlast_a_reload(cache, wire, ask):
    locked = SHOP | {"writers": []}
    cache.reload(rules=[locked])
    wire.ask("delete p:1")
    cache.reload(rules=[{"name": "first", "keys": ["q:*"]}, locked])
    assert [rule["actions"]["refuse_writer"] for rule in ask("rules")] == [0, 1]
    assert wire.ask("stats reset") == "RESET"
    assert wire.stats("rules")["1:actions_refuse_writer"] == "0"
    cache.reload(rules=[])
    assert ask("explain", "p:1")["history"][0]["rule"]["name"] == "shop"
    wire.set("p:1", "v")


@pytest.mark.memglass(metrics_port=0)
def test_metrics(rule, cache, wire):
    rule(max_age=5, max_memory="1m")
    wire.set("p:1", "v")
    with urlopen("http://{}:{}/metrics".format(*cache.metrics_address)) as reply:
        text = reply.read().decode()
    assert 'memglass_rule_actions_total{action="cut_ttl",mode="enforce",rule="shop"} 1.0' in text
    assert 'memglass_rule_bytes{mode="enforce",rule="shop"} 36.0' in text
