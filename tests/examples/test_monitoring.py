"""The alerts and Grafana's queries, on promtool and on a Prometheus that scrapes a real server."""

import json
import re
import resource
import signal
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from memglass.client import Endpoint
from memglass.demo.cache import Cache
from memglass.demo.shop import Shop
from serve.helpers import EXAMPLES
from support.process import Process, free_port, program, wait_until

SETTINGS = """
memory = "16m"
max_connections = 20
compression = false
audit.log = "audit.jsonl"
families.pages = ["product:*"]

[[rules]]
name = "logins"
keys = ["session:*"]
reserve_memory = "10%"
max_age = 600
"""
ALERTS = {
    rule["alert"]: rule["expr"]
    for rule in yaml.safe_load((EXAMPLES / "alerts.yml").read_text())["groups"][0]["rules"]
}
VARIABLES = {"$job": "memglass", "$instance": ".*", "$__rate_interval": "1m", "$__range": "6h"}


class Prometheus:
    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}"
        self._opener = build_opener(ProxyHandler({}))

    def get(self, path, **parameters):
        with self._opener.open(f"{self._url}/api/v1/{path}?{urlencode(parameters)}") as reply:
            return json.load(reply)["data"]

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def await_scrape(self):
        now = time.time()
        wait_until(lambda: self.query(f"timestamp(memcached_up) > {now}"))

    def alerts(self):
        """Those whose condition holds, however long they would wait before they fire."""
        return {name for name, expression in ALERTS.items() if self.query(expression)}


@pytest.fixture
def node(launch, tmp_path):
    (tmp_path / "memglass.toml").write_text(SETTINGS)
    return launch("--config", "memglass.toml", "--metrics-port", 0, cwd=tmp_path)


@pytest.fixture
def prometheus(node, cleanup, tmp_path):
    """With the example's configuration, but for its pace and its port."""
    target = node.wait_for_log(r"metrics at http://(\S+)/metrics")[1]
    text = (EXAMPLES / "prometheus.yml").read_text().replace("15s", "250ms")
    text = text.replace("127.0.0.1:9150", target).replace("alerts.yml", f"{EXAMPLES}/alerts.yml")
    (tmp_path / "prometheus.yml").write_text(text)
    port = free_port()
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command = [program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{port}"]
    cleanup.enter_context(Process(command, cwd=tmp_path)).wait_for_log("ready to receive")
    prometheus = Prometheus(port)
    wait_until(lambda: prometheus.query("memcached_up"), timeout=60)
    return prometheus


def test_promtool_plays_each_alert():
    cases = Path(__file__).with_name("alerts_test.yml")
    subprocess.run(
        [program("promtool"), "check", "config", EXAMPLES / "prometheus.yml"], check=True
    )
    subprocess.run([program("promtool"), "test", "rules", cases], check=True)
    assert set(re.findall(r'alertname="(\w+)"', cases.read_text())) == set(ALERTS)


def test_every_alert_is_documented():
    page = (EXAMPLES.parent / "docs/monitoring.md").read_text()
    assert set(re.findall(r"^\| `(Memglass\w+)`", page, re.MULTILINE)) == set(ALERTS)


def dashboard_queries():
    dashboard = json.loads((EXAMPLES / "grafana-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        queries.append(f"count by ({label}) ({series})")
    return [re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], query) for query in queries]


@pytest.mark.slow
def test_a_good_day_and_a_bad_one(node, prometheus, cleanup, make_wire, tmp_path):
    shop = Shop(*(Cache([Endpoint(*node.address)], cleanup) for _ in range(4)), nodes=1)
    shop.open()
    for _ in range(300):
        shop.serve_a_page()
        shop.export()
    prometheus.await_scrape()  # A rate needs two, and some series have only just begun.
    shop.cache_an_old_stock_level()
    prometheus.await_scrape()
    assert prometheus.query("memcached_items_evicted_total > 0")
    assert prometheus.query("memglass_findings_total > 0")
    assert prometheus.alerts() == set()
    assert [query for query in dashboard_queries() if not prometheus.query(query)] == []

    wire = make_wire(node)
    for number in range(500):
        wire.set(f"session:{number}", bytes(40_000))
    wire.ask("flush_all")
    (tmp_path / "memglass.toml").write_text(f"{SETTINGS}\nmax_age = = 1")
    node.popen.send_signal(signal.SIGHUP)
    # The log's disk is full from now on.
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
    wire.set("unlogged", "v")
    for _ in range(25):
        make_wire(node)
    expected = {
        "MemglassReservedFamilyEvicted",
        "MemglassFlushed",
        "MemglassReloadFailed",
        "MemglassAuditEventsLost",
        "MemglassRefusesConnections",
    }
    wait_until(lambda: prometheus.alerts() == expected)

    def summaries():
        return [alert["annotations"]["summary"] for alert in prometheus.get("alerts")["alerts"]]

    wait_until(lambda: any("the keys that rule logins protects" in it for it in summaries()))

    (tmp_path / "memglass.toml").write_text(SETTINGS)
    node.popen.send_signal(signal.SIGHUP)
    wait_until(lambda: "MemglassReloadFailed" not in prometheus.alerts())
    node.stop(signal.SIGKILL)
    wait_until(lambda: "MemglassDown" in prometheus.alerts())
