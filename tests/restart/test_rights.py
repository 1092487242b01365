"""Rights hold across a live restart, and while one node warms from another."""

import pytest

from restart.helpers import restart
from security.accounts import PASSWORDS, text_login
from support.process import wait_until

READ_ONLY = "CLIENT_ERROR this user is read-only"
RULE = {"name": "cards", "keys": ["card:*"], "readers": ["cron"]}
RULE_IN_TOML = '[[rules]]\nname = "cards"\nkeys = ["card:*"]\nreaders = ["cron"]\n'


@pytest.fixture
def users(tmp_path):
    path = tmp_path / "users"
    path.write_text("".join(f"{user}:{password}\n" for user, password in PASSWORDS.items()))
    return path


def test_open_connections_keep_their_rights(launch, make_wire, file, users):
    file.write_text(f'read_only_users = ["viewer"]\n{RULE_IN_TOML}')
    server = launch("--config", file, "-Y", users)
    cron, shop, viewer = (text_login(make_wire(server), it) for it in ("cron", "shop", "viewer"))
    cron.set("card:1", "4111")

    # The viewer is gone from both files, and shop takes its place.
    users.write_text(users.read_text().replace("viewer", "#"))
    file.write_text(f'read_only_users = ["shop"]\n{RULE_IN_TOML}')
    restart(server)

    assert [wire.get("card:1") for wire in (cron, shop, viewer)] == [b"4111", None, None]
    assert [wire.ask("delete k") for wire in (cron, shop, viewer)] == [
        "NOT_FOUND",
        *[READ_ONLY] * 2,
    ]


def test_logins_come_in_stages_without_a_stop(launch, make_wire, file, users):
    server = launch("--config", file)
    old = make_wire(server)
    old.set("k", "1")

    file.write_text(f'auth_file = "{users}"\nlogin_mode = "report"\n')
    restart(server)
    halfway = make_wire(server)
    assert (old.get("k"), halfway.ask("mn")) == (b"1", "MN")
    restart(server)
    assert text_login(halfway).get("login") is None

    file.write_text(f'auth_file = "{users}"\n')
    restart(server)
    assert (old.ask("get k"), halfway.get("k")) == ("CLIENT_ERROR unauthenticated", b"1")


@pytest.fixture
def source(make_server, make_wire, users):
    node = make_server(auth_file=users, login_mode="report", rules=[RULE])
    for key in "card:1", "open":
        make_wire(node).set(key, "1")
    return node


@pytest.fixture
def warm(make_server, make_wire, source, users, tmp_path):
    """`warm(user, state)` starts a node that copies as that user, and waits for that state."""

    def start(user, state, **settings):
        (tmp_path / "password").write_text(PASSWORDS[user])
        login = {"warm_user": user, "warm_password_file": tmp_path / "password"}
        node = make_server(auth_file=users, warm_from=source.location, **login, **settings)
        wait_until(lambda: node.stats()["warm_state"] == state)
        return [text_login(make_wire(node), it) for it in ("cron", "shop", "viewer")]

    return start


def test_copies_are_hidden_and_refused_changes_do_not_hold_them_back(source, make_wire, warm):
    cron, shop, viewer = warm("cron", "following", rules=[RULE], read_only_users=["viewer"])
    assert (cron.get("card:1"), shop.get("card:1")) == (b"1", None)

    assert (shop.ask("touch card:1 9"), viewer.ask("touch open 9")) == ("NOT_FOUND", READ_ONLY)
    for key in "card:1", "open":
        make_wire(source).set(key, "2")

    wait_until(lambda: cron.get("card:1") == cron.get("open") == b"2")


@pytest.mark.parametrize(
    "refused", ["touch open 9", "gat 9 open new", "mg open T9", "md open I", "delete_matching *"]
)
def test_nor_does_a_change_that_a_rule_refuses(source, make_wire, warm, refused):
    rules = [RULE, {"name": "rest", "keys": ["*"], "writers": ["cron"]}]
    cron, shop, _ = warm("cron", "following", rules=rules)

    assert "refused" in shop.ask(refused)
    for key in "card:1", "open", "new":
        make_wire(source).set(key, "2")

    wait_until(lambda: cron.get("card:1") == cron.get("open") == cron.get("new") == b"2")
    wait_until(lambda: cron.stat("warm_items") == cron.stat("warm_source_items") == 3)


def test_a_node_that_lacks_the_rule_copies_nothing(warm, caplog):
    _, shop, _ = warm("cron", "failed")
    assert shop.get("card:1") is None
    wait_until(lambda: 'its rule "cards" has readers' in caplog.text)


def test_a_warm_user_that_is_no_reader_gets_the_rest(warm, caplog):
    cron, _, _ = warm("shop", "following", rules=[RULE])
    assert (cron.get("card:1"), cron.get("open")) == (None, b"1")
    wait_until(lambda: "add warm_user to its readers" in caplog.text)
