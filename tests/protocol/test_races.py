"""Many clients on one key, spread over several worker threads."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

CLIENTS = 16


@pytest.fixture
def server(make_server):
    return make_server(threads=4)


@pytest.fixture
def race(server, make_wire):
    """`race(client)` runs `client(wire, number)` on every connection at once."""
    wires = [make_wire(server) for _ in range(CLIENTS)]
    start = threading.Barrier(CLIENTS)

    def run(client):
        def one(number):
            start.wait(20)
            return client(wires[number], number)

        with ThreadPoolExecutor(CLIENTS) as pool:
            return list(pool.map(one, range(CLIENTS)))

    return run


def pipeline(wire, requests):
    """Sent in one piece, so that the workers overlap although Python's threads take turns."""
    wire.send("".join(requests))
    return [wire.line() for _ in requests]


def test_exactly_one_add_wins(wire, race):
    keys = [f"lock:{n}" for n in range(1000)]
    replies = race(
        lambda wire, me: pipeline(wire, [f"add {key} 0 0 2\r\n{me:02}\r\n" for key in keys])
    )

    for key, answers in zip(keys, zip(*replies, strict=True), strict=True):
        assert Counter(answers) == {"STORED": 1, "NOT_STORED": CLIENTS - 1}
        assert int(wire.get(key)) == answers.index("STORED")


def test_exactly_one_client_wins_the_right_to_fill_a_key(race):
    replies = race(lambda wire, _: pipeline(wire, [f"mg page:{n} N100\r\n" for n in range(1000)]))

    for answers in zip(*replies, strict=True):
        assert Counter(answers) == {"HD W": 1, "HD Z": CLIENTS - 1}


def test_buyers_using_cas_sell_exactly_the_stock(wire, race):
    wire.set("stock", "1000")

    def buy(wire, _):
        bought = []
        while units := int((stock := wire.gets("stock")).value):
            reply = wire.store("cas", "stock", str(units - 1), cas=stock.cas)
            assert reply in ("STORED", "EXISTS")
            if reply == "STORED":
                bought.append(units)
        return bought

    assert sorted(unit for bought in race(buy) for unit in bought) == list(range(1, 1001))


def test_incr_loses_nothing(wire, race):
    wire.set("count", "0")
    replies = race(lambda wire, _: pipeline(wire, ["incr count 1\r\n"] * 2000))

    total = CLIENTS * 2000
    assert sorted(int(count) for seen in replies for count in seen) == list(range(1, total + 1))
    assert int(wire.get("count")) == total


def test_append_loses_nothing(wire, race):
    wire.set("log", "")
    race(lambda wire, me: pipeline(wire, [f"append log 0 0 1\r\n{me:x}\r\n"] * 500))

    assert Counter(wire.get("log").decode()) == {f"{me:x}": 500 for me in range(CLIENTS)}


def test_replace_never_brings_back_a_deleted_key(wire, race):
    keys = [f"login:{n}" for n in range(2000)]
    pipeline(wire, [f"set {key} 0 0 1\r\na\r\n" for key in keys])

    def log_out_or_renew(wire, me):
        request = "delete {}\r\n" if me == CLIENTS // 2 else "replace {} 0 0 1\r\nb\r\n"
        return pipeline(wire, [request.format(key) for key in keys])

    replies = Counter(reply for seen in race(log_out_or_renew) for reply in seen)
    assert replies["DELETED"] == len(keys)
    assert replies["STORED"] + replies["NOT_STORED"] == (CLIENTS - 1) * len(keys)
    assert wire.ask(f"get {' '.join(keys)}") == "END"
