"""What the reports, the metrics and the dashboard say of flash."""

import re

import click
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from dashboard.page import Page
from flash.helpers import noise, put_on_flash
from memglass.client import Endpoint, Target
from memglass.commands import COMMANDS
from memglass.metric_families import FLASH, exposition
from memglass.pool import Pool


@pytest.fixture
def server(make_server, make_wire, path):
    """It has two of its three pages on flash, and has read one of them."""
    flash = {"files": f"{path}:8m", "item_age": 0}
    server = make_server(flash=flash, families={"pages": ["page:*"]})
    wire = make_wire(server)
    wire.set("page:0", "short")
    put_on_flash(wire, {f"page:{n}": noise(n, 4096) for n in (1, 2)})
    wire.get("page:1")
    return server


def test_the_commands(server):
    def run(command, *args):
        arguments = [command, "--server", server.location, *args]
        return " ".join(
            CliRunner().invoke(click.Group(commands=COMMANDS), arguments).stdout.split()
        )

    assert "its value is on flash, where it takes 4 KiB" in run("explain", "page:1")
    assert "flash" not in run("explain", "page:0")
    assert "67% on flash in 8 KiB" in run("keys")
    assert '"flash"' in run("size", "--json")
    summary = r"Flash 8 KiB of 7.9 MiB \(0.1%\) in 2 items Flash I/O 1 read, half (within|over) \d"
    assert re.search(summary, run("stats"))


def test_memcacheds_listings(wire):
    regions = wire.stats("extstore")
    assert (regions["0:version"], regions["0:bytes"], regions["1:version"]) == ("1", "8192", "0")
    assert wire.ask("lru_crawler metadump all") == "OK"
    assert sum("ext_page=0 ext_offset=" in line for line in wire.lines()) == 2


def test_a_value_on_flash_compares_with_another_nodes_in_memory(wire, make_server, make_wire):
    other = make_wire(make_server())
    other.set("page:2", noise(2, 4096))
    ours, theirs = (re.search(r'"checksum":\w+', it.ask("peek page:2")) for it in (wire, other))
    assert ours[0] == theirs[0]


def test_the_metrics(server):
    families = text_string_to_metric_families(exposition(server.stats).decode())
    samples = {sample.name: sample.value for family in families for sample in family.samples}
    assert {name for name, _ in FLASH.values()} <= samples.keys()
    assert samples["memcached_extstore_objects_used"] == samples["memglass_family_flash_items"] == 2
    assert samples["memglass_flash_read_seconds_count"] == samples["memglass_flash_gets_total"] == 1
    assert samples["memglass_flash_errors_total"] == 0


def test_the_dashboard(server):
    with Pool([Target(Endpoint(*server.address), 5)]) as pool:
        page = Page(pool)
        page.poll_everything()
        assert "Flash 8 KiB of 7.9 MiB, in 2 items 99% of reads" in page.panel("totals")
        assert "67% on flash in 8 KiB" in page.panel("families")
