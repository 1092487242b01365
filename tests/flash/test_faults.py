"""No value is wrong or old, whatever becomes of the disk or the process."""

import os
import signal

import pytest

from flash.helpers import get_many, noise, put_on_flash
from restart.checker import Checker
from restart.helpers import restart
from support.process import free_port, wait_until

# How often the checker waits for the file's 16 regions to be used again.
ROUNDS = int(os.environ.get("MEMGLASS_TEST_FLASH_ROUNDS", 1))
PATIENT = {"MEMGLASS_FLASH_WRITE_WAIT": "10"}


def await_reclaiming(wire, regions):
    def freed():
        return wire.stat("extstore_page_reclaims") + wire.stat("extstore_page_evictions")

    wanted = freed() + regions
    wait_until(lambda: freed() >= wanted, timeout=60 * ROUNDS)


@pytest.mark.slow
def test_the_checker_loses_nothing_to_reclaiming_and_restarts(launch, make_wire, path):
    server = launch("-m", 6, "-t", 2, "-o", f"ext_path={path}:20m", env=PATIENT)
    wire = make_wire(server)
    with Checker(server.address, clients=6):
        for _ in range(ROUNDS):
            await_reclaiming(wire, 4)
            assert wire.stat("get_extstore") > 0 == wire.stat("flash_errors")
            restart(server)
        await_reclaiming(wire, 2)
    assert "warning" not in server.log


@pytest.mark.slow
def test_the_checker_finds_no_wrong_value_on_a_bad_disk(launch, make_wire, path, bad_disk):
    flags = ("-p", free_port(), "-m", 4, "-e", path.with_name("flash-snapshot"))
    flags += ("-o", f"ext_path={path}:8m")
    faults = bad_disk(read_odds=50, write_odds=150)
    server = launch(*flags, env=faults)
    with Checker(server.address, clients=8, is_lossy=True):
        for stop in [signal.SIGTERM, signal.SIGKILL] * ROUNDS:
            wire = make_wire(server)
            await_reclaiming(wire, 8)
            wait_until(lambda: wire.stat("flash_read_errors") * wire.stat("badcrc_from_extstore"))  # noqa: B023
            server.stop(stop)
            server = launch(*flags, env=faults)


def test_damage_is_a_miss_that_is_counted_and_logged(launch, make_wire, path):
    server = launch("-o", f"ext_path={path}:8m,ext_item_age=0")
    wire = make_wire(server)
    values = put_on_flash(wire, {key: noise(key) for key in ("damaged", "extended", "whole")})
    with path.open("r+b") as file:
        contents = file.read()
        for key in ("damaged", "extended"):
            os.pwrite(file.fileno(), b"????", contents.index(values[key]) + 1000)
    assert wire.store("append", "extended", "!") == "NOT_STORED"
    assert get_many(wire, values) == {"whole": values["whole"]}
    assert wire.stat("badcrc_from_extstore") == wire.stat("flash_errors") == 2
    assert wire.store("add", "damaged", "again") == "STORED"
    server.wait_for_log("warning.*a value on flash is damaged")


def test_without_a_disk_to_write_to_the_cache_goes_on_in_memory(launch, make_wire, path, bad_disk):
    server = launch("-m", 4, "-o", f"ext_path={path}:8m", env=bad_disk(write_odds=1))
    wire = make_wire(server)
    for key in range(2000):
        wire.set(str(key), noise(key))
        assert wire.get(str(key)) == noise(key)
    server.wait_for_log("a write to flash has failed: No space left")
    assert wire.stat("flash_write_errors") > 0 == wire.stat("extstore_objects_used")


def test_a_disk_that_hangs_holds_up_only_those_who_need_it(launch, make_wire, path, bad_disk):
    hold = path.with_name("hold")
    options = f"ext_path={path}:32m,ext_item_age=0,ext_threads=2"
    server = launch("-t", 1, "-m", 8, "-o", options, env=bad_disk(hold=hold))
    wire, many, one = (make_wire(server) for _ in range(3))
    values = put_on_flash(wire, {f"key:{n}": noise(n) for n in range(20)})
    hold.touch()
    many.send(f"get {' '.join(values)}\r\n")
    # All of its reads have been asked for, and the two threads have one each.
    wait_until(lambda: wire.stat("extstore_io_queue") == len(values) - 2)
    one.send("get key:0\r\n")
    wait_until(lambda: wire.stat("extstore_io_queue") == len(values) - 1)
    wire.set("key:0", "new")
    assert wire.ask("delete key:1") == "DELETED"
    hold.unlink()
    del values["key:1"]
    assert {key: item.value for key, item in many.items().items()} == values | {"key:0": b"new"}
    assert one.items()["key:0"].value == b"new"

    hold.touch()
    for key in range(200):
        wire.set(f"burst:{key}", noise(key, 100_000))
    assert wire.stat("evictions") > 0
    hold.unlink()


def test_clients_that_do_not_read_keep_little_memory_and_nobody_waiting(make_wire, server, wire):
    values = put_on_flash(wire, {f"key:{n}": noise(n, 900_000) for n in range(20)})
    for _ in range(8):
        make_wire(server).send(f"get {' '.join(values)}\r\n")
    wait_until(lambda: wire.stat("extstore_objects_read") > 20)
    small = put_on_flash(wire, {"small": noise(0, 1000)})
    assert get_many(wire, small) == small
    assert wire.stat("flash_buffer_bytes") <= 16 << 20
