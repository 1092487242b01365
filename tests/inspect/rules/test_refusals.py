"""writers and require_cas, in every protocol."""

import random
from base64 import b64encode

import pytest

from support import binary
from support.binary import Op, Status

REFUSED = "CLIENT_ERROR refused by rule shop"
OVERSIZED = 3000

pytestmark = pytest.mark.memglass(max_item_size="2k")


def state(wire, key):
    """Everything about an item that a change could alter. Looking at it alters none of that."""
    reply = wire.ask(f"me {key}").split()
    fields = dict(field.split("=") for field in reply[2:])
    return {name: fields.get(name) for name in ("cas", "size")}, fields.get("exp") == "-1"


def text_requests(key, cas, value):
    """Each is one request that could change the key, with the word that says how."""
    block = f"{len(value)}{{}}\r\n{value}"
    coded = b64encode(key.encode()).decode()
    return [
        *(("overwrite", f"{op} {key} 0 0 {block.format('')}") for op in ("set", "replace")),
        *(("other", f"{op} {key} 0 0 {block.format('')}") for op in ("add", "append", "prepend")),
        ("other", f"cas {key} 0 0 {block.format(f' {cas}')}"),
        *(("other", f"{op} {key} 1") for op in ("incr", "decr")),
        ("other", f"touch {key} 500"),
        ("other", f"delete {key}"),
        *(("other", f"{op} 500 {key}") for op in ("gat", "gats")),
        *(("overwrite", f"ms {key} {block.format(f)}") for f in ("", " MR", " q", " I", " E77")),
        ("overwrite", f"ms {coded} {block.format(' b')}"),
        *(("other", f"ms {key} {block.format(f)}") for f in (" ME", " MA N9", f" C{cas}")),
        *(("other", f"mg {key} {flags}") for flags in ("T500", "v T500 q", "N30 T500")),
        *(("other", f"md {key}{flags}") for flags in ("", " I", " x", " I T500", " q")),
        *(("other", f"ma {key}{flags}") for flags in ("", " N30", " MD T500")),
    ]


def binary_requests(key, cas, value):
    overwrites = (Op.SET, Op.SETQ, Op.REPLACE, Op.REPLACEQ)
    return [
        *(("overwrite", binary.store(op, key, value)) for op in overwrites),
        *(("other", binary.store(op, key, value, cas=cas or 1)) for op in overwrites),
        *(("other", binary.store(op, key, value)) for op in (Op.ADD, Op.ADDQ)),
        *(("other", binary.request(op, key, value)) for op in (Op.APPEND, Op.PREPENDQ)),
        *(("other", binary.request(op, key)) for op in (Op.DELETE, Op.DELETEQ)),
        *(("other", binary.arithmetic(op, key, exptime=0)) for op in (Op.INCREMENT, Op.DECREMENTQ)),
        *(("other", binary.timed(op, key, 500)) for op in (Op.TOUCH, Op.GAT, Op.GATKQ)),
    ]


@pytest.mark.parametrize("setting", [{"writers": ["admin"]}, {"require_cas": True}], ids=str)
def test_no_sequence_of_requests_changes_a_key_against_its_rule(rule, wire_of, setting):
    rule(**setting)
    chance, observer = random.Random(14), wire_of("web2")
    wires = {(who, kind): wire_of(who) for who in ("admin", "cron") for kind in ("text", "binary")}
    refusals = changes = 0
    won = set()
    for _ in range(4000):
        (who, kind), key = chance.choice(list(wires)), f"p:{chance.randrange(3)}"
        wire, before = wires[who, kind], state(observer, key)
        cas = int(before[0]["cas"] or 0)
        value = chance.choice(["", "7", "12", "word", "x" * OVERSIZED])
        if kind == "text":
            how, request = chance.choice(text_requests(key, cas, value))
            first_line, ending, block = request.partition("\r\n")
            is_silent = request[0] not in "mg" and chance.random() < 0.3
            wire.send(f"{first_line}{' noreply' * is_silent}{ending}{block}\r\nmn\r\n")
            replies = wire.lines(until="MN")
            told = replies == ([] if is_silent else [REFUSED])
        else:
            how, packet = chance.choice(binary_requests(key, cas, value))
            request, replies = packet[:40], binary.exchange(wire, packet)
            told = [(it.status, it.value) for it in replies] == [
                (Status.NOT_STORED, b"refused by rule shop")
            ]
        if kind == "text" and replies and "W" in replies[0].split():
            won.add(state(observer, key)[0]["cas"])
        if "require_cas" in setting and how == "overwrite" and str(cas) in won:
            refusals += told  # It depends on who won. The tests of winners go through the cases.
        elif who == "cron" if "writers" in setting else how == "overwrite" and cas:
            assert told, (request[:60], replies)
            assert state(observer, key) == before, request[:60]
            refusals += 1
        else:
            assert "refused" not in str(replies), request[:60]
            changes += state(observer, key) != before
    assert refusals == observer.stat("rule_actions") > 300
    assert changes > 300


def test_a_refusal_is_an_event_and_no_use_of_the_item(rule, cache, wire_of, run):
    rule(writers=["admin"])
    admin, cron = wire_of("admin"), wire_of("cron")
    admin.set("p:1", "kept", exptime=100)
    assert cron.ask("mg p:1 v T1") == REFUSED
    assert admin.ask("mg p:1 h t") == "HD h0 t100"
    event = cache.events[-1]
    assert (event.op, event.outcome, event.rule.action) == ("touch", "refused", "refuse_writer")
    assert "rule shop refused this writer" in run("explain", "p:1")
    assert cron.get("p:1") == b"kept"


def test_a_refused_key_ends_a_gat_of_many(rule, wire_of):
    rule(writers=["admin"])
    cron = wire_of("cron")
    cron.set("a", "1")
    cron.send("gat 9 a p:1 a\r\nmn\r\n")
    assert cron.lines(until="MN") == ["VALUE a 0 1", "1", REFUSED]


def test_only_a_writer_gets_a_placeholder_or_the_right_to_recompute(rule, wire_of):
    rule(writers=["admin"])
    admin, cron = wire_of("admin"), wire_of("cron")
    assert cron.ask("mg p:1 N30") == REFUSED
    admin.set("p:1", "v", exptime=10)
    assert cron.ask("mg p:1 R30") == "HD"
    assert admin.ask("md p:1 I") == "HD"
    assert cron.ask("mg p:1 N30") == "HD X"
    assert admin.ask("mg p:1") == "HD X W"


def test_a_token_that_is_out_of_date_does_not_count_as_cas(rule, wire):
    rule(require_cas=True)
    wire.set("p:1", "kept")
    assert wire.ask("ms p:1 3 I C1", "old") == REFUSED
    assert wire.get("p:1") == b"kept"


@pytest.mark.parametrize("filler", ["web1", "web2"])
def test_to_fill_a_placeholder_is_to_create_the_key(rule, wire_of, filler):
    rule(require_cas=True)
    wires = {name: wire_of(name) for name in ("web1", "web2")}
    assert wires["web1"].ask("mg p:1 N30") == "HD W"
    assert wires[filler].ask("ms p:1 3", "new") == "HD"
    assert wires["web1"].ask("ms p:1 4", "late") == REFUSED
    assert wires["web1"].get("p:1") == b"new"


def test_an_empty_value_is_no_placeholder(rule, wire):
    rule(require_cas=True)
    wire.set("p:1", "")
    assert wire.ask("ms p:1 3", "new") == REFUSED


def read_to_recompute(wire):
    """Whether it has won the right, when it asks as Dalli's `fetch_with_lock` does."""
    _, size, *flags = wire.ask("mg p:1 v N30 R200").split()
    wire.block(int(size))
    return "W" in flags


@pytest.fixture(params=["stale", "expiring"])
def winner(request, rule, wire, wire_of):
    """A connection that is to recompute `p:1`."""
    rule(require_cas=True)
    wire.set("p:1", "5", exptime=100 if request.param == "expiring" else 0)
    if request.param == "stale":
        assert wire.ask("md p:1 I") == "HD"
    connection = wire_of("web1")
    assert read_to_recompute(connection)
    return connection


def test_only_the_winner_stores_without_a_token_and_only_once(winner, wire_of):
    loser = wire_of("web1")
    assert not read_to_recompute(loser)
    assert loser.ask("ms p:1 1", "6") == REFUSED
    assert wire_of("web1").ask("ms p:1 1", "6") == REFUSED
    assert not read_to_recompute(winner), "as another thread on its connection would"
    assert winner.ask("ms p:1 1", "7") == "HD"
    assert winner.ask("ms p:1 1", "8") == REFUSED
    assert winner.get("p:1") == b"7"


@pytest.mark.parametrize(
    "change",
    ["ma p:1", "ma p:1 E1", "md p:1 I", "md p:1 I E1", "md p:1 I x", "ms p:1 1 T100 C{}\r\n9"],
)
def test_a_winner_is_refused_after_a_change(winner, wire_of, change):
    other = wire_of("web2")
    assert other.ask(change.format(other.gets("p:1").cas)) == "HD"
    read_to_recompute(other)
    assert winner.ask("ms p:1 1", "7") == REFUSED


def test_the_first_rule_that_matches_applies(cache, wire, ask):
    locked = {"name": "locked", "keys": ["p:*", "q:*"], "writers": []}
    cache.reload(rules=[{"name": "free", "keys": ["p:free:*"]}, locked])
    wire.set("p:free:1", "v")
    assert wire.store("set", "q:1", "v") == "CLIENT_ERROR refused by rule locked"
    assert [[it["name"] for it in ask("rules", key)] for key in ("p:free:1", "p:1", "z")] == [
        ["free"],
        ["locked"],
        [],
    ]


def test_report_mode_refuses_nothing(rule, wire_of, actions):
    rule(writers=["admin"], require_cas=True, mode="report")
    wire_of("cron").set("p:1", "a")
    wire_of("admin").set("p:1", "b")
    assert actions() == ["refuse_writer", "refuse_without_cas"]


def test_a_login_is_a_writer(make_server, make_wire, tmp_path):
    (tmp_path / "users").write_text("admin:a\nweb:w\n")
    rules = [{"name": "shop", "keys": ["p:*"], "writers": ["admin"]}]
    server = make_server(auth_file=tmp_path / "users", rules=rules)
    admin, web = make_wire(server), make_wire(server)
    admin.set("login", "admin a")
    web.set("login", "web w")
    admin.set("p:1", "v")
    assert web.ask("delete p:1") == REFUSED


def test_a_winner_may_miss_many_other_keys_while_it_recomputes(rule, wire):
    wire.set("p:1", "old")
    rule(require_cas=True)
    wire.ask("md p:1 I")
    assert "W" in wire.ask("mg p:1 v").split()
    assert wire.line() == "old"
    assert not any(wire.get(f"absent:{number}") for number in range(200))
    wire.set("p:1", "new")
