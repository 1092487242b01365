"""The files, memcached's options for them, and what outlasts a restart."""

import os
import shutil
import signal
import stat

import pytest

import memglass
from flash.helpers import get_many, noise, put_on_flash
from restart.helpers import refused_restart, restart
from support import records
from support.process import wait_until

VALUES = {f"product:{n}": records.product(n) for n in range(4000)} | {"page": noise(0, 500_000)}


def test_lokis_command_line_keeps_a_burst_of_many_times_the_memory(launch, make_wire, path):
    extended = f"--extended=modern,track_sizes,ext_path={path}:128M,ext_wbuf_size=16"
    # On a loaded machine the disk may not keep up within the usual time.
    patient = {"MEMGLASS_FLASH_WRITE_WAIT": "10"}
    wire = make_wire(launch("-m 16", extended, "-I 5m", "-c 1024", "-v", env=patient))
    sizes = [1_500_000] * 30 + [20_000] * 1000 + [1000] * 5000
    for key, size in enumerate(sizes):
        wire.set(f"chunk:{key}", noise(key, size))
    assert all(wire.get(f"chunk:{key}") == noise(key, size) for key, size in enumerate(sizes))
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_size) == (0o600, 128 << 20)


def test_values_of_more_than_an_eighth_of_memory_move_too(make_server, make_wire, path):
    flash = {"files": f"{path}:64m", "write_wait": 10}
    wire = make_wire(make_server(memory="8m", max_item_size="2m", flash=flash))
    values = {f"key:{n}": noise(n, 1_800_000) for n in range(12)}
    for key, value in values.items():
        wire.set(key, value)
    assert [key for key, value in values.items() if wire.get(key) != value] == []


def test_a_lower_memory_limit_moves_values_too(make_server, make_wire, path):
    wire = make_wire(make_server(flash={"files": f"{path}:64m", "write_wait": 10}))
    values = {f"key:{n}": noise(n, 30_000) for n in range(1000)}
    for key, value in values.items():
        wire.set(key, value)
    assert wire.ask("cache_memlimit 8") == "OK"
    wait_until(lambda: wire.stat("bytes") < 8 << 20)
    assert get_many(wire, values) == values


def test_several_files_are_all_used(launch, make_wire, path):
    files = f"ext_path={path}1:8m:default,ext_path={path}2:16m:compact,ext_item_age=0"
    wire = make_wire(launch("-o", files))
    values = put_on_flash(wire, {f"key:{n}": noise(n, 100_000) for n in range(100)})
    assert get_many(wire, values) == values
    for file in path.parent.glob("flash?"):
        assert any(value in file.read_bytes() for value in values.values())


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ("/data/flash", "expected FILE:SIZE"),
        ("/data/flash:100", "expected FILE:SIZE"),
        ("/data/flash:0m", "must be from 8MiB"),
        (["/data/flash:1g", "/data/flash:2g"], "a second time"),
    ],
)
def test_wrong_settings_are_refused(files, words):
    with pytest.raises(memglass.ConfigError, match=words):
        memglass.Server(flash={"files": files})


def test_a_file_that_cannot_be_used_is_left_as_it_is(make_server, path):
    path.write_text("someone's notes")
    with pytest.raises(OSError, match="not a memglass flash file"):
        make_server(flash={"files": f"{path}:8m"})
    assert path.read_text() == "someone's notes"

    path.unlink()
    make_server(flash={"files": f"{path}:16m"})
    with pytest.raises(OSError, match="another server is using it"):
        make_server(flash={"files": f"{path}:8m"})
    assert path.stat().st_size == 16 << 20


def test_a_disk_without_the_room_is_an_error(make_server, path, monkeypatch):
    disk = list(os.statvfs(path.parent))
    disk[4] = 0  # The free blocks.
    monkeypatch.setattr(os, "fstatvfs", lambda _: os.statvfs_result(disk))
    with pytest.raises(OSError, match="it needs 1GiB, and the disk has room for 0MiB"):
        make_server(flash={"files": f"{path}:1g"})


@pytest.fixture
def start(launch, make_wire, path, tmp_path):
    def start(size="16m"):
        options = (
            ("-o", f"ext_path={path}:{size},ext_item_age=0,ext_recache_rate=0") if size else ()
        )
        server = launch("-e", tmp_path / "snapshot", *options)
        return server, make_wire(server)

    return start


def test_a_clean_stop_keeps_flash_without_copying_it_and_a_crash_keeps_nothing(start, tmp_path):
    server, wire = start()
    put_on_flash(wire, VALUES, flags=3)
    page = wire.gets("page")
    server.stop()
    assert (tmp_path / "snapshot").stat().st_size < 250_000

    server, wire = start()
    assert wire.gets("page") == page
    later = put_on_flash(wire, {f"later:{n}": records.product(-n) for n in range(4000)})
    assert get_many(wire, VALUES | later) == VALUES | later
    server.stop(signal.SIGKILL)

    server, wire = start()
    assert get_many(wire, VALUES) == {}


@pytest.mark.parametrize("change", ["resized", "removed", "written since", "turned off"])
def test_flash_that_has_changed_starts_empty_and_memory_is_kept(start, path, tmp_path, change):
    server, wire = start()
    put_on_flash(wire, {"on-flash": noise(1)})
    wire.set("short", "x")
    server.stop()
    if change == "removed":
        path.unlink()
    if change == "written since":
        shutil.copy(tmp_path / "snapshot", tmp_path / "copy")
        server, wire = start()
        put_on_flash(wire, {"other": noise(2)})
        server.stop()
        shutil.copy(tmp_path / "copy", tmp_path / "snapshot")

    server, wire = start({"resized": "24m", "turned off": None}.get(change, "16m"))
    assert wire.stat("curr_items") == 1
    assert get_many(wire, ["on-flash", "short"]) == {"short": b"x"}
    if change != "turned off":
        server.wait_for_log("flash starts empty")


def test_a_live_restart_keeps_flash_and_can_change_it(launch, make_wire, path, tmp_path):
    def configure(file):
        table = f'[flash]\nfiles = ["{tmp_path}/{file}"]\nitem_age = 0\nrecache = false'
        (tmp_path / "memglass.toml").write_text(table)

    configure("flash:16m")
    server = launch("--config", tmp_path / "memglass.toml")
    wire = make_wire(server)
    put_on_flash(wire, VALUES)
    restart(server)
    assert get_many(wire, VALUES) == VALUES
    assert wire.stat("extstore_objects_written") == 0

    configure("memglass.toml:16m")
    assert "not a memglass flash file" in refused_restart(server)
    configure("flash:24m")
    restart(server)
    assert (get_many(wire, VALUES), path.stat().st_size) == ({}, 24 << 20)
