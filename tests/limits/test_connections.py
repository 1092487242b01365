"""More clients than the server may have, or than it has descriptors for."""

import resource
import time
from pathlib import Path

from limits.trial import trial
from support.process import wait_until

REFUSAL = b"ERROR Too many open connections\r\n"


def lower_soft_limit():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))


def test_exactly_the_limit_is_admitted_whatever_the_soft_descriptor_limit():
    with trial("-c", 1024, preexec_fn=lower_soft_limit) as t:
        admitted = [t.connect() for _ in range(1024 - t.stat("curr_connections"))]
        assert {wire.ask("mn") for wire in admitted} == {"MN"}
        assert t.stat("curr_connections") == 1024

        refused = [t.connect() for _ in range(50)]
        assert {wire.rest() for wire in refused} == {REFUSAL}
        assert t.stat("rejected_connections") == 50

        admitted[0].close()
        wait_until(lambda: t.stat("curr_connections") == 1023)
        assert t.connect().ask("mn") == "MN"
        assert t.connect().rest() == REFUSAL


def test_the_limit_is_shared_by_every_listener(make_server, make_wire):
    server = make_server(max_connections=2, listen=["127.0.0.1:0", "tag[cron]:127.0.0.1:0"])
    assert [make_wire(address).ask("mn") for address in server.addresses] == ["MN", "MN"]
    assert [make_wire(address).rest() for address in server.addresses] == [REFUSAL, REFUSAL]


def test_without_descriptors_the_server_refuses_rests_and_recovers(launch, make_wire):
    server = launch()
    wire = make_wire(server)
    assert wire.ask("mn") == "MN"
    in_use = len(list(Path(f"/proc/{server.pid}/fd").iterdir()))
    limits = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (in_use + 5, limits[1]))

    clients = [make_wire(server) for _ in range(40)]
    assert clients[-1].rest() == REFUSAL
    assert clients[0].ask("mn") == "MN"
    before = server.cpu_seconds()
    time.sleep(1)
    assert server.cpu_seconds() - before < 0.2

    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, limits)
    assert make_wire(server).ask("mn") == "MN"


def test_clients_that_wait_for_the_budget_use_no_processor():
    with trial() as t:
        t.never_read(100, "get large\r\n" * 100)
        t.crowd(100, lambda wire, _: wire.send(b"set key 0 0 1000000\r\n" + bytes(900_000)))
        t.settle()

        def rests():
            before = t.server.cpu_seconds()
            time.sleep(0.5)
            return t.server.cpu_seconds() - before < 0.1

        wait_until(rests)


def test_a_tiny_idle_timeout_does_not_keep_the_server_busy(launch):
    server = launch("-o", "idle_timeout=0.000000003", "-t", 2)
    before = server.cpu_seconds()
    time.sleep(1)
    assert server.cpu_seconds() - before < 0.2


def test_connections_that_have_gone_idle_hold_no_buffers():
    with trial() as t:
        for _ in range(300):
            wire = t.connect()
            wire.set("large", wire.get("large"))
        wait_until(lambda: t.stat("buffer_bytes") == 0)


def test_half_a_small_request_may_wait_longer_than_the_stall_timeout(make_server, make_wire):
    wire = make_wire(make_server(stall_timeout=0.1))
    wire.send("set key 0 0 5\r\nva")
    time.sleep(0.5)
    assert wire.ask("lue") == "STORED"
