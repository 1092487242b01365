"""`memglass delete --pattern`."""

import json

import pytest
from click.testing import CliRunner

from memglass.commands import delete


@pytest.fixture
def tenants(wire):
    keys = [f"t{tenant}:{number}" for tenant in (4, 42) for number in range(3000)]
    wire.send("".join(f"set {key} 0 0 1 noreply\r\nv\r\n" for key in keys))
    assert wire.ask("mn") == "MN"


@pytest.fixture
def answer(cache):
    words = ["--server", cache.option, "--pattern", "t42:*"]
    return lambda typed: CliRunner().invoke(delete.command, words, input=typed)


def test_it_counts_asks_and_deletes(tenants, wire, run, answer, cache):
    assert run("delete", "--pattern", "t42:*", "--dry-run").startswith("3,000 keys match t42:*")
    for typed in ("n\n", ""):
        assert answer(typed).exit_code == 1
    assert wire.stat("curr_items") == 6000

    output = answer("y\n").output
    assert "\n  t42:" in output
    assert "Delete 3,000 keys?" in output
    assert output.endswith("Deleted 3,000 keys.\n")
    assert (wire.stat("curr_items"), wire.get("t42:7"), wire.get("t4:7")) == (3000, None, b"v")
    deletes = [event for event in cache.events if event.op == "delete"]
    assert (len(deletes), {event.writer for event in deletes}) == (3000, {"admin"})
    assert answer("").output == "No key matches t42:*.\n"


def test_keys_that_move_meanwhile_are_not_missed(tenants, wire, wire_of):
    other = wire_of("web1")
    other.send("".join(f"set new:{n} 0 0 1 noreply\r\nv\r\n" for n in range(60_000)))
    *_, done = [wire.ask("delete_matching t*"), *wire.lines()]
    assert json.loads(done.removeprefix("DONE "))["deleted"] == 6000


def test_a_star_is_literal_in_delete(tenants, wire):
    assert wire.ask("delete t42:*") == "NOT_FOUND"
    for request in ("delete_matching", "delete_matching * dryrun", "delete_matching * dry_run b"):
        assert "ERROR" in wire.ask(request)
    assert wire.stat("curr_items") == 6000


def test_it_obeys_writers(tenants, cache, wire, run, ask):
    cache.reload(rules=[{"name": "shop", "keys": ["t42:*"], "writers": ["cron"]}])
    assert ask("delete", "--pattern", "t4*", "--dry-run")["refused"] == 3000
    assert "kept you from deleting 3,000 keys" in run("delete", "--pattern", "t4*", "-y", status=1)
    assert (wire.get("t42:7"), wire.get("t4:7")) == (b"v", None)


def test_a_fill_that_was_under_way_is_a_race(rule, wire_of, run):
    rule(drop_races=True)
    web = wire_of("web1")
    web.get("p:1")
    run("delete", "--pattern", "p:*", "--yes")
    assert web.store("set", "p:1", "old") == "NOT_STORED"


@pytest.mark.memglass(allow_flush=False)
def test_it_obeys_the_flush_switch(tenants, wire, run):
    assert "(by -F)" in run("delete", "--pattern", "*", "--yes", status=1)
    assert wire.stat("curr_items") == 6000


@pytest.mark.memglass(allow_dump=False)
def test_without_dumps_it_lists_nothing(tenants, run, ask):
    assert "(-X)" in run("delete", "--pattern", "*", "--dry-run", status=1)
    done = ask("delete", "--pattern", "t42:*", "--yes")
    assert (done["deleted"], done["examples"]) == (3000, [])


def test_it_needs_a_login(make_server, make_wire, tmp_path):
    (tmp_path / "users").write_text("admin:a\n")
    stranger = make_wire(make_server(auth_file=tmp_path / "users"))
    assert stranger.ask("delete_matching *") == "CLIENT_ERROR unauthenticated"
