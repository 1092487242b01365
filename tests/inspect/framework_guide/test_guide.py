"""Each framework, on the settings that docs/frameworks.md gives, against the page's rules."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import memglass
from support.process import program, unavailable

HERE = Path(__file__).parent
GUIDE = (HERE.parents[2] / "docs" / "frameworks.md").read_text()
VISITORS = 40
DESCRIPTION = b"An oak chair. " * 1000


def save_example(framework, language, folder, location=""):
    section = GUIDE.split(f"\n## {framework}\n")[1].split("\n## ")[0]
    (text,) = re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)
    path = folder / f"example.{language}"
    path.write_text(text.replace("11211", location.rpartition(":")[2]))
    return path


def require(what, *probe):
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        unavailable(f"{what} is not installed")


def django(example):
    require("Django", sys.executable, "-c", "import django")
    return [sys.executable, HERE / "django_site.py", example("python")]


def rails(example):
    gems = "%w[railties activerecord sqlite3 dalli].each { |name| gem name }"
    require("Rails, with SQLite and Dalli,", program("ruby"), "-e", gems)
    return ["ruby", HERE / "rails_site.rb", example("ruby")]


def php(example):
    require("PHP's memcached extension", program("php"), "--ri", "memcached")
    return ["php", "-c", example("ini"), HERE / "php_site.php", example("php")]


@pytest.fixture
def play(make_wire, run_at, cleanup, tmp_path):
    """`play(framework, command, product)` runs a site, and checks what holds for all of them."""

    def run(framework, command, product):
        log = tmp_path / "audit.jsonl"
        config = save_example(framework, "toml", tmp_path)
        server = cleanup.enter_context(memglass.Server(config, port=0, audit={"log": log}))
        example = partial(save_example, framework, folder=tmp_path, location=server.location)
        seen = json.loads(subprocess.check_output(command(example), timeout=100))

        def ask(report):
            return json.loads(run_at(server.address, report, "--json"))

        assert [visitor["visits"] for visitor in seen["visitors"]] == [3] * VISITORS
        assert seen["fills"] == [None, "new"]
        actions = {rule["name"]: rule["actions"] for rule in ask("rules")}
        assert actions["products"]["drop_stale_fill"] == 1
        assert ask("doctor") == []

        wire = make_wire(server)
        assert DESCRIPTION in wire.get(product), "the client compressed it"
        assert 0 < int(wire.ask(f"mg {product} t").removeprefix("HD t")) <= 3600
        items = {family["name"]: family["items"] for family in ask("keys") if family["items"]}

        server.stop()
        audited = log.read_text()
        assert len(set(re.findall(r'"key":"[^"]*sess[^"]*#[0-9a-f]{16}"', audited))) >= VISITORS
        assert not any(visitor["cookie"] in audited for visitor in seen["visitors"])
        return SimpleNamespace(seen=seen, items=items, actions=actions)

    return run


def test_django(play):
    assert play("Django", django, product=":1:product:7").items == {
        "rule:logins": VISITORS,
        "products": VISITORS + 1,
        "pages": 2 * VISITORS,
        "fragments": VISITORS,
    }


def test_rails(play):
    assert play("Rails", rails, product="products/7").items == {
        "rule:logins": VISITORS,
        "products": VISITORS + 1,
        "fragments": VISITORS,
    }


def test_php(play):
    site = play("PHP", php, product="product:7")

    assert site.items == {"rule:logins": VISITORS, "products": VISITORS + 1, "stock": 1}
    assert site.seen["stock"] == {"set": False, "cas": True}
    assert site.actions["stock"]["refuse_without_cas"] == 1
