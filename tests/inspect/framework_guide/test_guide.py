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
from support import mediawiki
from support.frameworks import require, require_laravel, require_php
from support.process import free_port, program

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


def django(example):
    require("Django", sys.executable, "-c", "import django")
    return [sys.executable, HERE / "django_site.py", example("python")]


def rails(example):
    gems = "%w[railties activerecord sqlite3 dalli].each { |name| gem name }"
    require("Rails, with SQLite and Dalli,", program("ruby"), "-e", gems)
    return ["ruby", HERE / "rails_site.rb", example("ruby")]


def php(example):
    require_php("memcached")
    return ["php", "-c", example("ini"), HERE / "php_site.php", example("php")]


def laravel(example):
    require_laravel()
    return ["php", HERE / "laravel_site.php", example("php"), example("ini")]


@pytest.fixture
def start(make_wire, run_at, cleanup, tmp_path):
    """`start(framework)` starts a server on the framework's configuration file."""

    def run(framework):
        log = tmp_path / "audit.jsonl"
        config = save_example(framework, "toml", tmp_path)
        server = cleanup.enter_context(memglass.Server(config, port=0, audit={"log": log}))
        example = partial(save_example, framework, folder=tmp_path, location=server.location)

        def ask(report):
            return json.loads(run_at(server.address, report, "--json"))

        def items():
            return {family["name"]: family["items"] for family in ask("keys") if family["items"]}

        def assert_logins_are_hidden(cookies):
            server.stop()
            audited = log.read_text()
            hidden = re.findall(r'"key":"[^"]*[Ss]ess[^"]*#[0-9a-f]{16}"', audited)
            assert len(set(hidden)) >= len(cookies)
            assert not any(cookie in audited for cookie in cookies)

        return SimpleNamespace(
            example=example,
            wire=make_wire(server),
            ask=ask,
            items=items,
            assert_logins_are_hidden=assert_logins_are_hidden,
        )

    return run


@pytest.fixture
def play(start):
    """`play(framework, command, product)` runs a shop, and checks what holds for all of them."""

    def run(framework, command, product):
        cache = start(framework)
        seen = json.loads(subprocess.check_output(command(cache.example), timeout=100))
        connections = cache.wire.stat("total_connections")

        assert [visitor["visits"] for visitor in seen["visitors"]] == [3] * VISITORS
        assert seen["fills"] == [None, "new"]
        actions = {rule["name"]: rule["actions"] for rule in cache.ask("rules")}
        assert actions["products"]["drop_stale_fill"] == 1
        assert cache.ask("doctor") == []

        assert DESCRIPTION in cache.wire.get(product), "the client compressed it"
        assert 0 < int(cache.wire.ask(f"mg {product} t").removeprefix("HD t")) <= 3600
        items = cache.items()

        cache.assert_logins_are_hidden([visitor["cookie"] for visitor in seen["visitors"]])
        return SimpleNamespace(seen=seen, items=items, actions=actions, connections=connections)

    return run


def test_django(play):
    assert play("Django", django, product=":1:product:7").items == {
        "rule:logins": VISITORS,
        "products": VISITORS + 1,
        "pages": 2 * VISITORS,
        "fragments": VISITORS,
    }


def test_django_serves_every_request_while_its_node_is_dead(tmp_path):
    example = partial(save_example, "Django", folder=tmp_path, location=f":{free_port()}")
    seen = json.loads(subprocess.check_output(django(example), timeout=100))
    assert [visitor["visits"] for visitor in seen["visitors"]] == [3] * VISITORS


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


def test_laravel(play):
    site = play("Laravel", laravel, product="shop:product:7")

    assert site.items == {"rule:logins": VISITORS, "products": VISITORS + 1}
    assert site.connections < 10, "it connects again for each request"


def test_mediawiki(start, cleanup, tmp_path):
    cache = start("MediaWiki")
    url = mediawiki.serve(tmp_path, cache.example("php").read_text(), cleanup)
    editor, reader = mediawiki.Visitor(url), mediawiki.Visitor(url)

    editor.log_in()
    for price in ("100 marks", "80 marks"):
        editor.edit("Help:Chairs (oak)", DESCRIPTION.decode() + price)
        assert price in reader.read("Help:Chairs (oak)")

    assert DESCRIPTION in cache.wire.get("wiki:pcache:idhash:2-0!canonical"), "it was compressed"
    assert cache.wire.stat("total_connections") < 5, "it connects again for each request"
    assert {"rule:logins", "pages", "objects"} <= cache.items().keys()
    assert cache.ask("doctor") == []
    cache.assert_logins_are_hidden([editor.cookie])
