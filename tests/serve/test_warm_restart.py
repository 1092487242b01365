"""What happens to the file of `-e`."""

import logging
import os
import random
import resource
import signal
import stat
import time

import pytest

from memglass import _core, snapshot
from serve.helpers import limit, refusal, write_many
from support.process import free_port
from support.records import product
from support.wire import Wire


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def saved(make_server, make_wire, path):
    """A snapshot that holds `key`."""
    server = make_server(snapshot=path)
    make_wire(server).set("key", "value")
    server.stop()
    return path


def write_noise(wire, megabytes):
    """Values that no snapshot can shrink."""
    for number in range(megabytes):
        wire.set(f"noise:{number}", random.Random(number).randbytes(1_000_000))


def files(path):
    return sorted(file.name for file in path.parent.iterdir())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, "shutdown"])
def test_every_clean_stop_saves(launch, make_wire, path, how):
    server = launch("-e", path, "-A")
    wire = make_wire(server)
    wire.set("key", b"\x00\r\n", flags=2**32 - 1, exptime=100)
    item = wire.gets("key")
    if how == "shutdown":
        wire.send("shutdown\r\n")
    else:
        server.popen.send_signal(how)
    assert server.popen.wait(10) == 0
    assert files(path) == ["cache"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    wire = make_wire(launch("-e", path, "-m", "256", "-t", "1"))
    assert wire.gets("key") == item
    assert 70 <= int(wire.ask("mg key t").removeprefix("HD t")) <= 100
    wire.set("key", "newer")
    assert wire.gets("key").cas != item.cas


def test_time_spent_down_counts_against_ttls(make_server, make_wire, path):
    server = make_server(snapshot=path)
    make_wire(server).set("brief", "value", exptime=1)
    make_wire(server).set("lasting", "value")
    server.stop()
    time.sleep(1.15)
    wire = make_wire(make_server(snapshot=path))
    assert (wire.get("brief"), wire.get("lasting")) == (None, b"value")


def test_in_less_memory_the_hottest_items_stay(make_server, make_wire, path):
    server = make_server(snapshot=path)
    wire = make_wire(server)
    write_many(wire, 30_000, bytes(1000))
    hot = [f"key:{number}" for number in range(0, 30_000, 100)]
    assert all(wire.get(key) for key in hot * 3)
    server.stop()

    wire = make_wire(make_server(snapshot=path, memory="4m", compression=False))
    assert 2000 < wire.stat("curr_items") < 4200
    assert all(wire.get(key) for key in hot)


def test_large_values_do_not_pile_up_on_their_way_in(launch, make_wire, path):
    server = launch("-e", path, "-m", 256)
    write_many(make_wire(server), 250, os.urandom(900_000))
    server.stop()

    server = launch("-e", path, "-m", 64)
    assert make_wire(server).stat("curr_items") > 50
    assert server.resident_mib(peak=True) < 64 + 64


def test_a_crash_after_loading_starts_cold(launch, make_wire, saved):
    server = launch("-e", saved)
    assert make_wire(server).get("key") == b"value"
    server.stop(signal.SIGKILL)
    assert make_wire(launch("-e", saved)).get("key") is None


def test_a_failed_start_does_not_use_it_up(server, make_server, make_wire, saved):
    assert "in use" in refusal("-e", saved, "-p", server.address[1])
    with pytest.raises(OSError, match="cannot listen"):
        make_server(snapshot=saved, socket=saved.parent / "absent/socket")
    assert make_wire(make_server(snapshot=saved)).get("key") == b"value"


def test_an_old_snapshot_is_not_loaded(make_server, make_wire, saved, caplog):
    time.sleep(0.1)
    assert make_wire(make_server(snapshot=saved, snapshot_max_age=0.05)).get("key") is None
    assert "was not loaded" in caplog.text
    assert not saved.exists()


def with_byte_changed(content, at):
    return content[:at] + bytes([content[at] ^ 0x40]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:3],
        lambda content: content[:-1],
        lambda content: with_byte_changed(content, content.index(b"value")),
        lambda content: with_byte_changed(content, len(_core.SNAPSHOT_MAGIC)),
    ],
    ids=["cut in the magic", "cut at the end", "a value changed", "another version"],
)
def test_a_damaged_file_is_set_aside(make_server, make_wire, saved, caplog, damage):
    content = damage(saved.read_bytes())
    saved.write_bytes(content)
    assert make_wire(make_server(snapshot=saved)).stat("curr_items") == 0
    assert saved.with_suffix(".rejected").read_bytes() == content
    assert "set aside as" in caplog.text


def test_setting_aside_spares_a_foreign_file(make_server, saved):
    saved.write_bytes(saved.read_bytes()[:-1])
    saved.with_suffix(".rejected").write_text("notes")
    make_server(snapshot=saved).stop()
    assert files(saved) == ["cache", "cache.rejected", "cache.rejected1"]
    assert saved.with_suffix(".rejected").read_text() == "notes"


@pytest.mark.parametrize("name", ["cache", "cache.partial"])
def test_a_foreign_file_stops_the_start_untouched(path, name):
    path.with_name(name).write_text("notes")
    assert f"{name} is not a memglass snapshot" in refusal("-e", path)
    assert files(path) == [name]
    assert path.with_name(name).read_text() == "notes"


def test_a_foreign_file_that_appears_later_is_kept_too(make_server, path):
    server = make_server(snapshot=path)
    path.write_text("notes")
    with pytest.raises(OSError, match="not a memglass snapshot"):
        server.stop()
    assert (files(path), path.read_text()) == (["cache"], "notes")


def test_an_unusable_path_fails_at_start(tmp_path):
    assert "No such file or directory" in refusal("-e", tmp_path / "absent/cache")
    assert "not a memglass snapshot" in refusal("-e", tmp_path)


def test_an_empty_file_a_link_and_a_cleaned_directory_all_work(make_server, make_wire, path):
    path.touch()
    link = path.with_name("link")
    link.symlink_to(path)
    server = make_server(snapshot=link)
    make_wire(server).set("key", "value")
    path.with_suffix(".partial").unlink()
    server.stop()
    assert link.is_symlink()
    assert make_wire(make_server(snapshot=link)).get("key") == b"value"


def test_a_file_is_no_larger_than_the_cache_however_much_that_holds(make_server, make_wire, path):
    server = make_server(snapshot=path, memory="8m")
    wire = make_wire(server)
    for number in range(1500):
        wire.set(f"page:{number}", product(number) * 40)
    assert wire.stat("compression_saved_bytes") > 8 << 20
    server.stop()
    assert path.stat().st_size < 8 << 20


def test_two_servers_cannot_share_a_file(make_server, make_wire, path, monkeypatch):
    monkeypatch.setattr(snapshot, "HANDOVER_SECONDS", 0.05)
    first = make_server(snapshot=path)
    make_wire(first).set("key", "value")
    with pytest.raises(OSError, match="another server is using it"):
        make_server(snapshot=path)
    first.stop()
    assert make_wire(make_server(snapshot=path)).get("key") == b"value"


@pytest.fixture
def frozen_mid_save(launch, make_wire, path):
    server = launch("-e", path, "-m", "256", "-p", free_port())
    write_noise(make_wire(server), 150)
    server.popen.terminate()
    while path.with_suffix(".partial").stat().st_size == 0:
        time.sleep(0.001)
    server.popen.send_signal(signal.SIGSTOP)
    assert not path.exists()
    return server


def test_kill_9_during_the_save_leaves_a_cold_start(frozen_mid_save, launch, make_wire, path):
    with pytest.raises(ConnectionRefusedError):
        Wire(frozen_mid_save.address)
    frozen_mid_save.stop(signal.SIGKILL)
    server = launch("-e", path)
    assert make_wire(server).stat("curr_items") == 0
    assert server.stop() == 0
    assert files(path) == ["cache"]
    assert path.stat().st_size < 1000


def test_a_successor_waits_for_the_save(frozen_mid_save, make_server, path, caplog, monkeypatch):
    monkeypatch.setattr(snapshot, "HANDOVER_SECONDS", 0.05)
    caplog.set_level(logging.INFO)

    def resume_once_waited_for(record):
        if "waiting for another server" in record.getMessage():
            frozen_mid_save.popen.send_signal(signal.SIGCONT)
        return True

    monkeypatch.setattr(caplog.handler, "filters", [resume_once_waited_for])
    successor = make_server(snapshot=path, memory="256m", port=frozen_mid_save.address[1])
    assert successor.stats()["curr_items"] == "150"
    assert frozen_mid_save.popen.wait(10) == 0


def test_a_full_disk_fails_the_stop_and_leaves_no_file(launch, make_wire, path):
    """A limit on the file's size fails a write part of the way, as a full disk does."""
    server = launch("-e", path, preexec_fn=limit(resource.RLIMIT_FSIZE, 100_000))
    write_noise(make_wire(server), 1)
    assert server.stop() == 1
    last = server.log.splitlines()[-1]
    assert last.startswith(f"memglass: error: cannot save the snapshot {path}: File too large")
    assert files(path) == []


def test_long_saves_and_loads_show_progress(make_server, make_wire, path, caplog, monkeypatch):
    monkeypatch.setattr(snapshot, "PROGRESS_SECONDS", 0)
    caplog.set_level(logging.INFO)
    server = make_server(snapshot=path)
    write_noise(make_wire(server), 40)
    server.stop()
    server.start()
    for activity in ("saving the snapshot: ", "loading the snapshot: "):
        assert sum(message.startswith(activity) for message in caplog.messages) > 1
    assert "loaded 40 items" in caplog.text
