"""Failed logins are logged with their user and address, at a limited rate."""

from security.accounts import PASSWORDS
from support import binary


def failures(server):
    assert server.stop() == 0
    return [line for line in server.log.splitlines() if "failed login" in line]


def test_both_kinds_of_login_are_logged_without_the_password(launch, make_wire, auth_file):
    server = launch("-Y", auth_file)
    text, sasl = make_wire(server), make_wire(server)
    assert text.store("set", "login", "shop hunter2") != "STORED"
    binary.ask(sasl, binary.login("cron", "hunter2"))

    first, second = failures(server)
    assert first.endswith(f'as "shop" from 127.0.0.1:{text.socket.getsockname()[1]}')
    assert second.endswith(f'as "cron" from 127.0.0.1:{sasl.socket.getsockname()[1]}')
    assert "hunter2" not in server.log


def test_an_unknown_name_is_left_out_since_it_may_be_a_password(launch, make_wire, auth_file):
    server = launch("-Y", auth_file)
    mistyped = PASSWORDS["shop"][:-1]
    for token in (PASSWORDS["cron"], f"{mistyped} shop", f"shop:{mistyped} ", f"{mistyped} x"):
        assert make_wire(server).store("set", "login", token) != "STORED"
    binary.ask(make_wire(server), binary.login(mistyped, mistyped))
    assert ["as an unknown user from" in line for line in failures(server)] == [True] * 5
    assert mistyped not in server.log


def test_guessing_cannot_fill_the_log(launch, make_wire, auth_file):
    server = launch("-Y", auth_file)
    wire = make_wire(server)
    for guess in range(200):
        wire.store("set", "login", f"shop {guess}")
    assert 5 <= len(failures(server)) <= 10
