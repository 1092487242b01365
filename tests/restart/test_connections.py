"""A connection goes on through a restart, whatever it is in the middle of."""

import random
import signal
import urllib.request

import pytest

from restart.helpers import RESTARTED, count, restart
from serve.helpers import write_many
from support import binary
from support.binary import Op, Status
from support.process import wait_until

LARGE = random.Random(1).randbytes(900_000)


def test_half_a_request_is_finished_afterwards(launch, make_wire):
    server = launch()
    exchanges = [
        (b"", b"mn\r\n", "MN"),
        (b"set sm", b"all 0 0 2\r\nok\r\n", "STORED"),
        (b"set large 0 0 900000\r\n" + LARGE[:500_001], LARGE[500_001:] + b"\r\n", "STORED"),
        (b"set tail 0 0 900000\r\n" + LARGE, b"\r\n", "STORED"),
        (b"get " + b"absent " * 2000, b"\r\n", "END"),
        (
            b"set huge 0 0 1800000\r\n" + LARGE,
            LARGE + b"\r\n",
            "SERVER_ERROR object too large for cache",
        ),
    ]
    wires = [make_wire(server) for _ in exchanges]
    for wire, (before, _, _) in zip(wires, exchanges, strict=True):
        wire.send(before)
    packet, in_binary = binary.request(Op.GET, "small"), make_wire(server)
    in_binary.send(packet[:10])

    restart(server)

    for wire, (_, after, reply) in zip(wires, exchanges, strict=True):
        wire.send(after)
        assert (wire.line(), wire.ask("mn")) == (reply, "MN")
    assert wires[0].get("large") == wires[0].get("tail") == LARGE
    in_binary.send(packet[10:])
    assert binary.read(in_binary).value == b"ok"


@pytest.mark.parametrize("command", ["gets", "gat 100"])
def test_a_client_that_has_not_read_gets_every_reply_once(launch, make_wire, command):
    server = launch()
    wire, keys = make_wire(server), [f"large:{number}" for number in range(20)]
    for key in keys:
        wire.set(key, LARGE)
    wire.set("counter", "0")
    wire.send(f"incr counter 1\r\n{command} {' '.join(keys)}\r\nincr counter 1\r\nquit\r\n")

    restart(server)

    assert wire.line() == "1"
    items = wire.items()
    assert [(key, item.value) for key, item in items.items()] == [(key, LARGE) for key in keys]
    assert all(bool(item.cas) == (command == "gets") for item in items.values())
    assert wire.rest() == b"2\r\n"
    assert (make_wire(server).ask("mg large:19 t") == "HD t-1") == (command == "gets")


def test_logins_hold_and_strangers_stay_out(launch, make_wire, tmp_path):
    (tmp_path / "users").write_text("shop:secret\ncron:other\n")
    server = launch("-Y", tmp_path / "users")
    text, sasl, stranger = (make_wire(server) for _ in range(3))
    text.set("login", "shop secret")
    assert binary.ask(sasl, binary.login("cron", "other")).status == Status.OK
    assert stranger.ask("get key") == "CLIENT_ERROR unauthenticated"

    restart(server)

    assert binary.ask(sasl, binary.store(Op.SET, "key", "value")).status == Status.OK
    assert '"writer":"cron"' in text.ask("explain key")
    assert stranger.ask("get key") == "CLIENT_ERROR unauthenticated"


def test_tls_clients_and_followers_are_closed_between_requests(launch, make_wire, authority, gate):
    listeners = ("-l", "127.0.0.1:0", "-l", "notls:127.0.0.1:0")
    server = launch(*listeners, *authority.flags(), *gate.flags, **gate.options)
    secure, follower = make_wire(server, tls=authority.context()), make_wire(server.addresses[1])
    assert follower.ask("watch evictions") == "OK"
    secure.set("large", LARGE)
    secure.send("get large\r\n" * 10)

    gate.restart_halfway(server)
    assert all(secure.items()["large"].value == LARGE for _ in range(10))
    gate.open()

    assert secure.rest() == follower.rest() == b""
    assert make_wire(server, tls=authority.context()).get("large") == LARGE


def test_the_restart_waits_for_a_dump_and_a_dump_for_the_restart(launch, make_wire, gate):
    server = launch(*gate.flags, **gate.options)
    early, late = make_wire(server), make_wire(server)
    write_many(early, 100_000)
    assert early.ask("lru_crawler metadump all") == "OK"
    server.popen.send_signal(signal.SIGUSR2)
    server.wait_for_log("trying the installed program")
    assert count(server, RESTARTED) == 0
    assert len(early.lines()) == 100_000
    server.wait_for_log(RESTARTED)

    gate.restart_halfway(server)
    late.send("lru_crawler mgdump all\r\n")
    gate.open()
    assert len(late.lines(until="EN")) == 1 + 100_000


def test_every_kind_of_listener_stays_open(launch, make_wire, tmp_path):
    server = launch("-s", tmp_path / "socket", "--metrics-port", 0)
    wire, metrics = make_wire(tmp_path / "socket"), server.wait_for_log(r"http://\S+/")[0]
    wire.set("key", "value")
    server.popen.send_signal(signal.SIGUSR2)

    def probe():
        with urllib.request.urlopen(f"{metrics}healthz") as answer:
            assert answer.status == 200
        assert make_wire(tmp_path / "socket").get("key") == b"value"
        return RESTARTED in server.log

    wait_until(probe)
    assert wire.get("key") == b"value"
    assert server.stop() == 0
    assert not (tmp_path / "socket").exists()
