"""What a restart does to the process: its settings, its plugins, its user and its id."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

import memglass
from restart.helpers import RESTARTED, WARMED, count, refused_restart, restart, wait_for_end
from serve.helpers import COMMAND, refusal, run, write_many
from support.process import Process, free_port, program, wait_until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can do this")

LEDGER = """
import time

class Ledger:
    def __init__(self):
        self.file = open("ledger", "a")

    def on_events(self, events):
        time.sleep(0.02)
        self.file.writelines(f"{event.key}\\n" for event in events)

    def close(self):
        self.file.close()
"""


def test_settings_that_cannot_start_leave_the_server_as_it_was(launch, make_wire, file, server):
    process = launch("--config", file)
    wire = make_wire(process)
    wire.set("key", "value")
    for text, reason in [
        ("threads = 0", "expected a whole number"),
        ('plugins = ["absent:Plugin"]', "No module named 'absent'"),
        (f'listen = ["{server.location}"]', "already in use"),
        ('snapshot = "/absent/snapshot"', "for snapshots"),
    ]:
        file.write_text(text)
        assert reason in refused_restart(process)
        assert wire.get("key") == b"value"


def test_it_becomes_the_program_that_is_installed_now(cleanup, make_wire, tmp_path):
    def install(code):
        script.write_text(f"#!{sys.executable}\n{code}\nfrom memglass.cli import main\nmain()\n")
        script.chmod(0o755)

    script, address = tmp_path / "program", ("127.0.0.1", free_port())
    install("")
    server = cleanup.enter_context(Process(["./program", "-p", address[1]], cwd=tmp_path))
    server.wait_for_listener(address)
    wire = make_wire(address)
    wire.set("key", "value")

    install("import absent")
    assert "No module named 'absent'" in refused_restart(server)
    install("raise SystemExit")
    assert "cannot take over" in refused_restart(server)
    # It passes the trial, and is gone by the `exec`.
    install("import os\nos.remove(__file__)")
    assert "No such file" in refused_restart(server)
    assert wire.get("key") == b"value"
    install("from memglass import _core\n_core.VERSION = '99'")
    restart(server)
    assert f"{RESTARTED} 99" in server.log
    assert wire.get("key") == b"value"


def test_another_version_of_the_handover_is_refused():
    assert "in version 0" in refusal(env={"MEMGLASS_INHERITANCE": '{"version": 0}'})


def test_a_piped_configuration_is_not_taken_for_an_empty_one(launch):
    reading, writing = os.pipe()
    os.close(writing)
    server = launch("--config", f"/dev/fd/{reading}", pass_fds=[reading])
    os.close(reading)
    assert "pipe" in refused_restart(server)


def test_listeners_come_and_go_with_the_settings(launch, make_wire, file):
    old, new = (("127.0.0.1", free_port()) for _ in range(2))
    file.write_text(f'listen = ["127.0.0.1:{old[1]}"]')
    server = launch("--config", file)
    wire = make_wire(old)
    wire.set("key", "value")
    file.write_text(f'listen = ["127.0.0.1:{new[1]}"]')
    restart(server)
    assert wire.get("key") == make_wire(new).get("key") == b"value"
    with pytest.raises(ConnectionRefusedError):
        make_wire(old)


def test_a_slow_plugin_and_the_audit_log_get_each_event_once_and_in_order(
    launch, make_wire, tmp_path
):
    (tmp_path / "ledger.py").write_text(LEDGER)
    server = launch("--plugin", "ledger:Ledger", "--audit-log", "audit", cwd=tmp_path)
    wire, keys = make_wire(server), []
    for restarts in (1, 2):
        server.popen.send_signal(signal.SIGUSR2)
        while count(server, RESTARTED) < restarts:
            write_many(wire, 20, prefix=b"%d" % len(keys))
            keys += [f"{len(keys)}:{number}" for number in range(20)]
            time.sleep(0.002)
    assert server.stop() == 0

    assert (tmp_path / "ledger").read_text().split() == keys
    lines = (tmp_path / "audit").read_text().splitlines()
    assert [json.loads(line)["key"] for line in lines] == keys


def test_signals_in_the_middle_are_acted_on_afterwards(launch, gate):
    server = launch(*gate.flags, **gate.options)
    child = gate.restart_halfway(server)
    for pid in (server.pid, child):
        os.kill(pid, signal.SIGHUP)
        os.kill(pid, signal.SIGUSR2)
    gate.open()
    server.wait_for(lambda: count(server, WARMED) == 2)
    assert "SIGHUP" in server.log


def test_a_shutdown_in_the_middle_stops_the_server(launch, make_wire, gate):
    server = launch("-A", *gate.flags, **gate.options)
    wire = make_wire(server)
    gate.restart_halfway(server)
    assert wire.stat("pid") == server.pid
    wire.send("shutdown\r\n")
    assert wire.rest() == b""
    gate.open()
    assert server.popen.wait(30) == 0


def restart_by_id(pid, wire):
    wire.set("key", "value")
    os.kill(pid, signal.SIGUSR2)
    wait_until(lambda: wire.stats().get("warm_state") == "done")
    assert wire.get("key") == b"value"


def test_a_daemon_keeps_its_id_and_its_relative_paths(make_wire, file, tmp_path):
    flags = ("-d", "-s", "socket", "-P", "pid", "-e", "saved", "--config", file.name)
    (tmp_path / "ledger.py").write_text(LEDGER)
    assert run(*flags, "--plugin", "ledger:Ledger", cwd=tmp_path).returncode == 0
    pid = int((tmp_path / "pid").read_text())
    try:
        wire = make_wire(tmp_path / "socket")
        restart_by_id(pid, wire)
        assert wire.stat("pid") == int((tmp_path / "pid").read_text()) == pid
        wire.set("later", "value")
        wait_until(lambda: Path(f"/proc/{pid}/cwd").readlink() == Path("/"))
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for_end(pid)
    assert [(tmp_path / name).exists() for name in ("socket", "pid", "saved")] == [0, 0, 1]
    assert (tmp_path / "ledger").read_text().split() == ["key", "later"]


@needs_root
def test_it_works_after_giving_up_root_with_secrets_of_roots(cleanup, make_wire, authority, file):
    # The tests' own interpreter may be in root's home.
    folders = [Path(memglass.__file__).parents[1], sysconfig.get_path("purelib")]
    command, env = (
        ["/usr/bin/python3", "-m", "memglass"],
        {"PYTHONPATH": ":".join(map(str, folders))},
    )
    if subprocess.run([*command, "-V"], env=env, user="nobody", cwd="/").returncode != 0:
        pytest.skip("no other user can run this installation")
    file.write_text("shop:secret")
    address = ("127.0.0.1", free_port())
    flags = ("-p", address[1], "-u", "nobody", "-Y", file, *authority.flags())
    server = cleanup.enter_context(Process([*command, *flags], env, cwd="/"))
    server.wait_for_listener(address)
    for _ in range(2):
        restart(server)
    make_wire(address, tls=authority.context()).set("login", "shop secret")
    assert "Uid:\t0" not in Path(f"/proc/{server.pid}/status").read_text()


@needs_root
def test_it_works_as_process_1(cleanup, make_wire):
    unshare = [program("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this machine allows no new namespace")
    address = ("127.0.0.1", free_port())
    outer = cleanup.enter_context(Process([*unshare, *COMMAND, "-p", address[1]]))
    outer.wait_for_listener(address)
    wire = make_wire(address)
    restart_by_id(int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()), wire)
    assert wire.stat("pid") == 1
