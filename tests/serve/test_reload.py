"""SIGHUP and `Server.reload` read the configuration file again."""

import os
import signal

import pytest

from memglass import ConfigError, Server


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("old", "new"):
        (tmp_path / name).write_text(f"shop:{name}\n")
    file = tmp_path / "memglass.toml"
    file.write_text('auth_file = "old"')
    return file


@pytest.fixture
def passwords_of(make_wire):
    def accepted(server):
        def works(password):
            return make_wire(server).store("set", "login", f"shop {password}") == "STORED"

        return list(filter(works, ("old", "new")))

    return accepted


def test_sighup_applies_what_it_can_and_names_the_rest(file, launch, passwords_of):
    server = launch("--config", file)
    file.write_text('auth_file = "new"\nthreads = 2\n[history]\npercent = 1')
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for_log("read again")
    assert passwords_of(server) == ["new"]
    server.wait_for_log("need a restart: threads, history.percent\n")


def test_sighup_applies_a_new_memory_limit_and_every_change_is_logged(file, launch, make_wire):
    file.write_text('memory = "32m"')
    server = launch("--config", file)
    wire = make_wire(server)
    assert wire.ask("cache_memlimit 40") == "OK"
    server.wait_for_log("a client changed the memory limit from 32 to 40 MiB")
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for_log("read again")
    assert wire.stat("limit_maxbytes") == 40 << 20

    file.write_text('memory = "16m"')
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for_log("a reload changed the memory limit from 40 to 16 MiB")
    assert wire.stat("limit_maxbytes") == 16 << 20
    assert "restart" not in server.log


@pytest.mark.parametrize(
    "text", ['auth_file = "new"\nthreads = 0', 'auth_file = "new"\n[', 'auth_file = "absent"', ""]
)
def test_a_bad_file_changes_nothing(file, passwords_of, text):
    with Server(file, port=0) as server:
        before = server.config
        file.write_text(text)
        with pytest.raises((ConfigError, OSError)):
            server.reload()
        assert (passwords_of(server), server.config) == (["old"], before)


def test_paths_stay_relative_to_the_first_working_directory(file, passwords_of, caplog):
    with Server(file.name, port=0) as server:
        os.chdir("/")
        file.write_text('auth_file = "new"')
        server.reload()
        assert passwords_of(server) == ["new"]
    assert "restart" not in caplog.text


def test_keywords_win_over_the_file_and_last(file, passwords_of):
    with Server(file, port=0) as server:
        server.reload(auth_file="new")
        server.reload()
        assert passwords_of(server) == ["new"]


def test_a_pipe_is_read_only_once(file, passwords_of):
    reading, writing = os.pipe()
    os.write(writing, file.read_bytes())
    os.close(writing)
    with open(reading), Server(f"/dev/fd/{reading}", port=0) as server:  # noqa: PTH123
        file.with_name("old").write_text("shop:new\n")
        server.reload()
        assert passwords_of(server) == ["new"]


def test_an_embedded_server_refuses_process_settings_in_its_file(file):
    file.write_text("daemon = true")
    with pytest.raises(ConfigError, match="daemon is for the memglass command"):
        Server(file)


def test_a_key_pattern_need_not_be_utf8(make_wire):
    with Server(port=0, history={"keys": ["caf\udce9:*"]}) as server:
        assert make_wire(server).ask("mn") == "MN"
