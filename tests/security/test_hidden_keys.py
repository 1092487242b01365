"""To anyone but a rule's `readers`, its keys are absent."""

import itertools
import json
import re

import pytest

from memglass import ConfigError
from memglass.hidden_rules import overlap, spelled_out
from security.accounts import run_as, sasl_login, text_login
from support import binary
from support.binary import Op, Status
from support.process import wait_until

RULE = {"name": "cards", "keys": ["card:*", "*:iban"], "readers": ["cron"]}
REFUSED = "CLIENT_ERROR refused by rule cards"
REQUESTS = [
    *("get {}", "gets open {} open", "gat 1 {}", "gats 1 open {}", "touch {} 1", "me {}"),
    *("mg {} v s t c", "mg {} N9 v", "mg {} T1 v", "incr {} 0", "decr {} 1", "ma {} N0 v"),
    *(f"{op} {{}} 0 0 1\r\n1" for op in ("add", "replace", "append", "prepend")),
    *("cas {} 0 0 1 1\r\n1", "ms {} 0 MA s\r\n", "md {} C1", "md {} I", "md {} x", "delete {}"),
]


@pytest.fixture
def server(make_server, auth_file):
    return make_server(auth_file=auth_file, rules=[RULE])


@pytest.fixture
def reader(server, make_wire):
    wire = text_login(make_wire(server), "cron")
    wire.set("card:alice", "4111")
    wire.set("open", "1")
    return wire


@pytest.fixture
def other(server, make_wire):
    return text_login(make_wire(server))


def reply_to(wire, request):
    wire.send(f"{request}\r\nmn\r\n")
    return wire.lines(until="MN")


def test_no_reply_tells_a_present_key_from_an_absent_one(reader, other):
    for request in REQUESTS:
        reader.set("card:alice", "4111")
        present, absent = (reply_to(other, request.format(f"card:{it}")) for it in ("alice", "bob"))
        assert present == absent, request
        assert reader.get("card:bob") is None, request
        if not request.startswith(("md", "delete")):
            assert reply_to(reader, "mg card:alice v t") == ["VA 4 t-1", "4111"], request
    assert other.ask("incr card:alice 0") == REFUSED
    assert other.ask("mg Y2FyZDphbGljZQ== b v").startswith("EN")


def test_in_the_binary_protocol(server, make_wire, reader):
    other = sasl_login(make_wire(server))
    many = (binary.request(Op.GETKQ, key) for key in ("card:alice", "open"))
    assert [reply.key for reply in binary.exchange(other, *many)] == [b"open"]
    refused = binary.ask(other, binary.arithmetic(Op.INCREMENT, "card:alice", 0))
    assert (refused.status, refused.value) == (Status.NOT_STORED, b"refused by rule cards")


def test_others_can_still_store_and_invalidate_unless_writers_is_set(server, reader, other):
    other.set("card:alice", "4222")
    assert (other.get("card:alice"), reader.get("card:alice")) == (None, b"4222")
    assert (other.ask("delete card:alice"), reader.get("card:alice")) == ("NOT_FOUND", None)

    for setting in {"writers": ["cron"]}, {"require_cas": True}:
        server.reload(rules=[RULE | setting])
        assert other.store("set", "card:alice", "4333") == REFUSED


def test_no_listing_or_report_has_the_keys(server, reader, other):
    reader.ask("stats detail on")
    for number in range(300):
        reader.set(f"alice:{number}:iban", "x")
        reader.get(f"card:alice:{number}")
    reader.set("card:alice:late", "x", exptime=90 * 86400)
    reader.set(":1:alice:iban", "x")
    reports = ["keys", "doctor", "top", "sample", "stats families", "delete_matching * dry_run"]
    reports += ["lru_crawler metadump all", "lru_crawler mgdump all", "stats detail dump"]
    reports += [f"stats cachedump {number} 0" for number in range(1, 4)]

    def seen_by(wire):
        return {report for report in reports if "alice" in str(reply_to(wire, report))}

    wait_until(lambda: reader.get("card:alice") and {"top", "sample"} <= seen_by(reader))
    assert len(seen_by(reader)) >= 8
    assert seen_by(other) == set()
    assert "card:*" not in str(reply_to(other, "keys"))
    assert ":1:" not in str(reply_to(other, "explain alice:iban"))


def test_nor_does_a_piece_of_a_botched_request(server, make_wire, reader, other):
    follower = text_login(make_wire(server))
    assert follower.ask("tail *") == "OK"
    cut_keys = "set alice smith:iban 0 0 1\r\nx", f"set {'alice' * 60}:iban 0 0 1\r\nx"
    for request in 5 * (*cut_keys, "set card:1 0 0 1\r\nx\r\nalice"):
        botcher = text_login(make_wire(server), "cron")
        botcher.send(f"{request}\r\nquit\r\n")
        botcher.rest()
    reader.set("open", "2")

    assert '"key":"open"' in follower.line()
    assert "alice" not in str([reply_to(other, report) for report in ("doctor", "top", "clients")])
    assert "malformed" not in str(reply_to(other, "explain alice"))
    assert "failing_client" in run_as(server, "shop", "doctor").stdout
    for piece in '"key":"alice', '"detail":"alice"':
        assert piece in str(reply_to(reader, "doctor"))


def test_explain_says_the_same_of_any_such_key(server, reader):
    def explain(user, key):
        story = json.loads(run_as(server, user, "explain", key, "--json").stdout)
        return story | dict.fromkeys(["key", "time", "remembered_since", "history_since"])

    assert explain("shop", "card:alice") == explain("shop", "card:bob")
    assert explain("cron", "card:alice")["state"] == "present"
    assert "the rule cards hides such keys" in run_as(server, "shop", "explain", "card:bob").stdout


def test_a_pool_is_compared_only_by_what_its_user_may_see(
    server, make_server, make_wire, auth_file, reader, other
):
    second = make_server(auth_file=auth_file, rules=[RULE])
    elsewhere = text_login(make_wire(second), "cron")

    def doctor(user):
        return run_as(server, user, "doctor", "--server", second.location).stdout

    def disagree():
        for number in range(50):
            reader.set(f"card:{number}", "1")
            assert elsewhere.get(f"card:{number}") is None
        return "wrong_node" in doctor("cron")

    wait_until(disagree)

    assert "No mistakes seen" in doctor("shop")
    assert '"state":"present"' in reader.ask("peek card:1")
    assert re.fullmatch(
        r'PEEK {"state":"unknown","age":[\d.]+,"item":null}', other.ask("peek card:1")
    )


def test_a_delete_by_pattern_leaves_them_and_says_so(server, reader):
    output = run_as(server, "shop", "delete", "--pattern", "*", "--yes").stdout
    assert output == "Deleted 1 key.\nKeys that the rule cards hides from you are left out.\n"
    assert reader.get("card:alice") == b"4111"


@pytest.mark.parametrize("command", ["tail * - r", "watch fetchers mutations deletions"])
def test_a_follower_from_before_the_rule_hears_nothing(server, make_wire, reader, other, command):
    server.reload(rules=[])
    allowed = text_login(make_wire(server), "cron")
    assert other.ask(command) == allowed.ask(command) == "OK"
    server.reload(rules=[RULE])

    for request in "set card:alice 0 0 1\r\nx", "get card:alice", "delete card:alice", "get open":
        reply_to(reader, request)

    assert "open" in other.line()
    assert "alice" in allowed.line()


def test_a_hidden_read_neither_waits_for_a_fill_nor_makes_others_wait(server, reader, other):
    server.reload(rules=[RULE | {"coalesce": 10}])
    assert other.get("card:1") is None
    assert reader.get("card:1") is None
    assert other.get("card:1") is None
    assert reader.stats("rules")["0:actions_wait_in_vain"] == "0"


def test_a_read_that_waits_when_the_rule_comes_gets_no_value(server, reader, other):
    server.reload(rules=[RULE | {"coalesce": 10, "readers": None}])
    assert reader.get("card:1") is None
    other.send("get card:1\r\n")
    wait_until(lambda: reader.stats("rules")["0:waiting"] == "1")

    server.reload(rules=[RULE | {"coalesce": 10}])
    reader.set("card:1", "4111")

    assert other.items() == {}
    assert (other.get("open"), reader.stats("rules")["0:waiting"]) == (b"1", "0")


def test_report_mode_hides_nothing_and_shows_who_reads(server, reader, other):
    server.reload(rules=[RULE | {"mode": "report"}])

    assert (other.get("card:alice"), other.ask("incr card:alice 0")) == (b"4111", "4111")

    rules = " ".join(run_as(server, "shop", "rules").stdout.split())
    assert "would have hidden the keys from 1 read by others than cron, and refused 1" in rules
    assert re.search("shop +get +hit", run_as(server, "shop", "explain", "card:alice").stdout)


def test_doctor_names_a_client_that_was_left_out(server, reader, other):
    assert [other.get("card:alice") for _ in range(5)] == [None] * 5
    output = " ".join(run_as(server, "shop", "doctor").stdout.split())
    assert "it read keys that the rule cards hides from it" in output
    assert "alice" not in output


@pytest.mark.parametrize("earlier", [{}, {"readers": ["shop"], "mode": "report"}])
def test_an_earlier_rule_cannot_lay_the_keys_open(server, other, reader, earlier):
    with pytest.raises(ConfigError, match="put cards first"):
        server.reload(rules=[{"name": "locks", "keys": ["*:lock"]} | earlier, RULE])
    assert other.get("card:alice") is None
    server.reload(rules=[{"name": "pages", "keys": ["page:*.html"]} | earlier, RULE])


def test_patterns_overlap_exactly_if_some_key_matches_both():
    def words(alphabet, longest):
        lengths = range(1, longest + 1)
        return ["".join(it) for n in lengths for it in itertools.product(alphabet, repeat=n)]

    keys = {
        glob: {it for it in words("ab", 6) if re.fullmatch(glob.replace("*", ".*"), it)}
        for glob in words("ab.*", 3)
    }
    for one, other in itertools.product(keys, repeat=2):
        spelled = (spelled_out(glob.replace(".", "?").encode()) for glob in (one, other))
        assert overlap(*spelled) == bool(keys[one] & keys[other]), (one, other)
