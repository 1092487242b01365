"""A new node takes the items of a running memglass or memcached."""

import random
import signal
import socket
import subprocess

import pytest

from dashboard.page import Page
from memglass import ConfigError
from memglass.client import Endpoint, Target
from memglass.pool import Pool
from restart.helpers import restart
from serve.helpers import run, write_many
from support import memcached
from support.process import free_port, program, wait_until

# Two small items a second, so that nearly all of a test's keys come on demand or not at all.
CRAWL = "1k"


def location(node):
    return "{}:{}".format(*node.address)


def wait_for_state(wire, state):
    wait_until(lambda: wire.stats()["warm_state"] == state)


@pytest.fixture(params=["memglass", "memcached"])
def source(request, cleanup, launch):
    if request.param == "memcached":
        return cleanup.enter_context(memcached.running())
    return launch(env={"MEMGLASS_EVICTION": "lru"})


@pytest.fixture
def warm(make_server, make_wire):
    """`warm(source, **settings)` connects to a new node."""
    return lambda node, **settings: make_wire(make_server(warm_from=location(node), **settings))


def test_every_item_comes_with_its_flags_and_its_ttl(source, make_wire, warm):
    old = make_wire(source)
    write_many(old, 3000)
    old.set("timed", bytes(300_000), flags=2**32 - 1, exptime=1000)
    old.set("100%é", "odd")
    assert old.ask("ms YSBi 1 b", "x") == "HD"

    new = warm(source)
    wait_for_state(new, "following")
    source.stop(signal.SIGKILL)
    wait_for_state(new, "done")

    stats = new.stats()
    assert stats["curr_items"] == stats["warm_items"] == stats["warm_source_items"] == "3003"
    assert new.gets("timed")[:2] == (bytes(300_000), 2**32 - 1)
    assert 900 < int(new.ask("mg timed t").removeprefix("HD t")) <= 1000
    assert [new.ask(f"mg {key} t") for key in ("100%é", "YSBi b")] == ["HD t-1"] * 2


def test_the_first_request_for_a_key_finds_it(source, make_wire, warm):
    write_many(make_wire(source), 1000, b"7")
    new = warm(source, warm_rate=CRAWL)
    assert new.ask("incr key:1 1") == "8"
    assert new.store("add", "key:2", "x") == "NOT_STORED"
    assert new.store("replace", "key:3", "x") == "STORED"
    assert new.ask("delete key:4") == "DELETED"
    new.send(f"get absent {' '.join(f'key:{number}' for number in range(100, 800))}\r\n")
    assert len(new.items()) == 700
    assert new.stats()["warm_state"] == "copying"
    assert new.stat("warm_items") < 900


def test_it_follows_the_source_except_where_a_client_has_changed_a_key(source, make_wire, warm):
    old, keys = make_wire(source), ["set", "deleted", "expired", "gone:1", "lock", "followed"]
    for key in keys:
        old.set(key, "old")
    write_many(old, 1000)
    new = warm(source, warm_rate=CRAWL)
    new.set("set", "ours")
    assert [new.ask("delete deleted"), new.ask("touch expired -1")] == ["DELETED", "TOUCHED"]
    assert new.store("add", "lock", "ours") == "NOT_STORED"
    assert new.get("followed") == b"old"
    new.send("delete_matching gone:*\r\n")
    new.lines()

    for key in [*keys, "last"]:
        old.set(key, "theirs")
    wait_until(lambda: new.get("followed") == b"theirs")
    assert [new.get(key) for key in keys] == [b"ours", None, None, None, b"theirs", b"theirs"]


def test_a_flush_of_the_source_removes_the_copies(source, make_wire, warm):
    old = make_wire(source)
    old.set("copy", "old")
    new = warm(source)
    wait_for_state(new, "following")
    new.set("own", "value")
    assert old.ask("flush_all") == "OK"
    wait_until(lambda: new.get("copy") is None)
    assert new.get("own") == b"value"


def test_a_delete_at_the_source_holds_after_it_has_evicted_the_key(source, make_wire, warm):
    old, value = make_wire(source), random.Random(1).randbytes(400_000)
    old.set("price", value)
    new = warm(source, memory="1g")
    wait_for_state(new, "following")
    for number in range(2000):
        if old.ask("me price") == "EN":
            break
        old.set(f"filler:{number}", value)
    assert old.ask("delete price") == "NOT_FOUND"
    wait_until(lambda: new.get("price") is None)


def test_copies_in_doubt_go_with_their_source(launch, make_wire, warm):
    source = launch()
    old = make_wire(source)
    new = warm(source, warm_rate=CRAWL)
    wait_for_state(new, "following")
    write_many(old, 1000)
    wait_until(lambda: new.stat("curr_items") == 1000)
    new.set("own", "value")
    assert old.ask("flush_all") == "OK"
    wait_for_state(new, "copying")
    source.stop(signal.SIGKILL)
    wait_for_state(new, "failed")
    assert (new.stat("curr_items"), new.get("own")) == (1, b"value")


def test_every_kind_of_change_here_outlasts_the_sources(server, wire, warm):
    changes = ["incr {} 0", "append {} 0 0 0\r\n", "set {} 0 0 1\r\n1", "touch {} 0", "md {} I"]
    keys = [f"key:{number}" for number in range(len(changes))]
    write_many(wire, len(keys), b"1")
    new = warm(server)
    wait_for_state(new, "following")
    for key, change in zip(keys, changes, strict=True):
        new.ask(change.format(key))
    write_many(wire, len(keys), b"2")
    wire.set("100%é", "last")
    wait_until(lambda: new.get("100%é"))
    assert [new.get(key) for key in keys] == [b"1"] * len(keys)


def test_a_memglass_shows_counters_touches_and_deletes_too(server, wire, warm):
    for key in ("counter", "touched", "deleted"):
        wire.set(key, "1")
    new = warm(server)
    wait_for_state(new, "following")
    for request in ("incr counter 1", "touch touched 100", "delete deleted"):
        wire.ask(request)
    wait_until(lambda: new.get("deleted") is None)
    assert new.get("counter") == b"2"
    assert new.ask("mg touched t") != "HD t-1"


def test_a_flush_here_ends_it(server, wire, warm):
    write_many(wire, 1000)
    new = warm(server, warm_rate=CRAWL)
    assert new.ask("flush_all") == "OK"
    assert new.get("key:1") is None
    wait_for_state(new, "done")
    assert new.stat("curr_items") == 0


def test_it_ends_before_it_would_forget_what_was_deleted_here(server, wire, warm):
    wire.set("key:0", "old")
    new = warm(server)
    wait_for_state(new, "following")
    new.send("".join(f"delete key:{number} noreply\r\n" for number in range(150_000)))
    wait_for_state(new, "failed")
    wire.set("key:0", "new")
    assert new.get("key:0") is None


def test_a_source_that_hangs_or_dies_gives_misses(launch, make_wire, warm):
    source = launch()
    write_many(make_wire(source), 1000)
    new = warm(source, warm_rate=CRAWL)
    assert new.get("key:1") == b"v"
    source.popen.send_signal(signal.SIGSTOP)
    for number in range(200):
        assert new.get(f"absent:{number}") is None
    # Had each of them waited for it, the source would have been given up by now.
    assert new.stats()["warm_state"] == "copying"
    source.stop(signal.SIGKILL)
    wait_for_state(new, "failed")
    assert (new.get("key:1"), new.get("absent")) == (b"v", None)


def test_a_source_that_lists_nothing_still_answers(make_server, make_wire, warm):
    source = make_server(allow_dump=False, allow_watch=False)
    make_wire(source).set("key", "value")
    new = warm(source)
    wait_for_state(new, "fetching")
    assert new.get("key") == b"value"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(b"", "it has closed the connection"), (b"HTTP/1.1 400\r\n", 'it answered "HTTP/1.1 400"')],
)
def test_some_other_service_is_named_in_the_log(launch, answer, reason):
    with socket.create_server(("127.0.0.1", 0)) as other:
        node = launch("--warm-from", "{}:{}".format(*other.getsockname()))
        with other.accept()[0] as connection:
            connection.recv(100)
            connection.sendall(answer)
        node.wait_for_log(f"failed after 0 items in .*: {reason}")


def test_the_node_itself_is_refused_by_any_name(make_server, launch):
    port = free_port()
    with pytest.raises(ConfigError, match="this server itself"):
        make_server(port=port, warm_from=f"localhost:{port}")
    launch("-p", port, "--warm-from", f"127.1:{port}").wait_for_log("it is this server itself")


def test_tls_with_a_client_certificate_and_a_login(launch, make_wire, warm, authority, tmp_path):
    (tmp_path / "users").write_text("shop:two words")
    (tmp_path / "password").write_text("two words\n")
    ours = authority.issue_to_client()
    ours.private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    flags = authority.flags(ssl_ca_cert=authority.ca_file, ssl_verify_mode=2)
    source = launch("-Y", tmp_path / "users", *flags)
    old = make_wire(source, tls=authority.context(ours))
    old.set("login", "shop two words")
    old.set("key", "value")

    tls = {"warm_tls_ca": authority.ca_file, "warm_tls_cert": tmp_path / "client.pem"}
    login = {"warm_user": "shop", "warm_password_file": tmp_path / "password"}
    new = warm(source, **tls, **login)
    wait_for_state(new, "following")
    assert new.get("key") == b"value"
    for wrong in (tls, login, tls | login | {"warm_tls_name": "other.example"}):
        wait_for_state(warm(source, **wrong), "failed")


def test_a_self_signed_certificate_is_its_own_authority(launch, warm, tmp_path):
    key, chain = tmp_path / "key.pem", tmp_path / "chain.pem"
    request = "req -x509 -nodes -newkey ed25519 -subj /CN=old -addext subjectAltName=DNS:old"
    subprocess.run(
        [program("openssl"), *request.split(), "-keyout", key, "-out", chain], check=True
    )
    source = launch("-Z", "-o", f"ssl_chain_cert={chain},ssl_key={key}")
    wait_for_state(warm(source, warm_tls_ca=chain, warm_tls_name="old"), "following")
    wait_for_state(warm(source, warm_tls_ca=chain), "failed")


def test_a_password_is_not_sent_to_a_source_that_wants_none(server, wire, warm, file):
    file.write_text("secret")
    wait_for_state(warm(server, warm_user="shop", warm_password_file=file), "following")
    assert wire.stat("cmd_set") == 0


def test_progress_shows_in_stats_and_the_dashboard(server, wire, make_server, make_wire):
    write_many(wire, 1000)
    node = make_server(warm_from=server.location, warm_rate=CRAWL)
    assert make_wire(node).get("key:1") == b"v"
    with Pool([Target(Endpoint(*node.address), 5)]) as pool:
        assert " of 1,000 items" in Page(pool).panel("nodes")
    assert "Warming      copying, with " in run("stats", "-s", node.location).stdout


def test_a_live_restart_does_not_begin_it_again(server, wire, launch, make_wire):
    wire.set("key", "value")
    node = launch("--warm-from", server.location)
    node.wait_for_log("following, with 1 of 1 items")
    assert make_wire(node).ask("delete key") == "DELETED"
    restart(node)
    assert make_wire(node).get("key") is None


def test_the_guides_move_from_memcached_on_the_same_port(launch, make_wire):
    with memcached.running() as old:
        write_many(make_wire(old), 5000)
        bridge = launch("--warm-from", location(old))
        bridge.wait_for_log("following")
        make_wire(old).set("key:0", "changed")
        wait_until(lambda: make_wire(bridge).get("key:0") == b"changed")
    new = launch("-p", old.address[1], "--warm-from", location(bridge))
    wire = make_wire(old.address)
    assert (wire.get("key:0"), wire.get("key:4999")) == (b"changed", b"v")
    new.wait_for_log("following")
    assert bridge.stop() == 0
    new.wait_for_log("is done: 5000 items")
