"""The server as a process: signals, the daemon, limits and imports."""

import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from memglass import machine
from memglass.config.model import Config
from memglass.config.values import Size
from serve.helpers import COMMAND, limit, refusal, run
from support.process import Process, program, wait_until

linux_only = pytest.mark.skipif(not Path("/proc/self").exists(), reason="reads /proc")


def proc(pid, name):
    return Path(f"/proc/{pid}/{name}").read_text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_stops_it_cleanly_in_the_middle_of_a_request(launch, make_wire, tmp_path, number):
    server = launch("--audit-log", tmp_path / "audit")
    make_wire(server).send("set half 0 0 100\r\nsent")
    assert server.stop(number) == 0
    assert len(server.log.splitlines()) == 1


def test_the_shutdown_command(launch, make_wire):
    server = launch("-A")
    make_wire(server).send("shutdown\r\n")
    assert server.popen.wait(10) == 0


def test_sighup_reads_the_password_file_again_unless_it_is_bad(launch, make_wire, tmp_path):
    def logs_in(token):
        return make_wire(server).store("set", "login", token) == "STORED"

    users = tmp_path / "users"
    users.write_text("shop:old\n")
    server = launch("-Y", users)
    before = make_wire(server)
    before.set("login", "shop old")

    users.write_text("shop:new\n")
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for_log("read again")
    assert (logs_in("shop old"), logs_in("shop new")) == (False, True)

    users.write_text("")
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for_log("changed nothing")
    assert logs_in("shop new")
    assert before.ask("mn") == "MN"


def test_sighup_does_not_stop_it(launch, make_wire):
    server = launch()
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for_log("SIGHUP")
    assert make_wire(server).ask("mn") == "MN"


def test_a_signal_ends_a_start_that_is_stuck(tmp_path):
    (tmp_path / "stuck.py").write_text("import time\nprint('here', flush=True)\ntime.sleep(60)")
    command = [*COMMAND, "-p", "0", "--plugin", "stuck:Stuck"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"here\n"
        server.terminate()
        assert server.wait(10) == 0


@linux_only
def test_a_daemon_is_serving_when_the_command_returns(make_wire, tmp_path):
    result = run("-d", "-s", "socket", "-P", "pid", "-e", "saved", cwd=tmp_path)
    pid = int((tmp_path / "pid").read_text())
    try:
        assert result.returncode == 0
        assert "listening on" in result.stderr
        assert make_wire(tmp_path / "socket").stat("pid") == pid
        assert os.getsid(pid) == pid
        assert is_found_by_name(pid) == [True, True]
        assert Path(f"/proc/{pid}/cwd").readlink() == Path("/")
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: [file.name for file in tmp_path.iterdir()] == ["saved"])


def is_found_by_name(pid):
    commands = [[program("pidof"), "memglass"], [program("pgrep"), "-x", "memglass"]]
    listings = (subprocess.run(it, capture_output=True, text=True).stdout for it in commands)
    return [str(pid) in listing.split() for listing in listings]


@pytest.mark.parametrize(
    "command", [COMMAND, [Path(sys.executable).with_name("memglass")]], ids=["module", "script"]
)
def test_pidof_and_pgrep_find_the_server_and_no_command(cleanup, command):
    server = cleanup.enter_context(Process([*command, "-p", "0"]))
    address = server.wait_for_log(r"listening on (\S+)")[1]
    assert is_found_by_name(server.pid) == [True, True]
    assert proc(server.pid, "cmdline").rstrip("\0").split("\0") == ["memglass", "-p", "0"]

    tail = cleanup.enter_context(Process([*command, "tail", "-s", address]))
    tail.wait_for_log(address)
    assert is_found_by_name(tail.pid) == [False, False]


def test_a_daemon_that_cannot_start_fails_the_command(server, tmp_path):
    (tmp_path / "pid").write_text("1234\n")
    assert "already in use" in refusal("-d", "-p", server.address[1], "-P", tmp_path / "pid")
    assert (tmp_path / "pid").read_text() == "1234\n"


def test_a_pid_file_that_cannot_be_written_is_only_a_warning(launch, tmp_path):
    assert "warning: cannot write the pid file" in launch("-P", tmp_path / "absent/pid").log


@linux_only
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_a_user_may_be_a_number_without_a_name(launch):
    status = proc(launch("-u 54321", extra_groups=[0]).pid, "status")
    assert re.findall(r"[UG]id:\t(.*)", status) == ["\t".join(["54321"] * 4)] * 2
    assert re.search(r"Groups:\s*\n", status)


@linux_only
def test_soft_limits_are_raised(launch):
    server = launch("-c", "500", preexec_fn=limit(resource.RLIMIT_NOFILE, 64))
    assert resource.prlimit(server.pid, resource.RLIMIT_NOFILE)[0] > 500
    server = launch("-r", preexec_fn=limit(resource.RLIMIT_CORE, 0))
    soft, hard = resource.prlimit(server.pid, resource.RLIMIT_CORE)
    assert soft == hard


def test_too_low_a_hard_limit_is_reported(launch):
    server = launch("-c", "500", preexec_fn=limit(resource.RLIMIT_NOFILE, 64, 100))
    assert re.search(r"warning: -c 500 needs \d+ file descriptors.* is 100", server.log)


@linux_only
def test_memory_is_locked_or_the_log_says_why_not(launch, make_wire):
    server = launch("-k")
    make_wire(server).set("key", "value")
    locked = int(re.search(r"VmLck:\s+(\d+)", proc(server.pid, "status"))[1])
    assert (locked > 0) != ("-k has no effect" in server.log)
    assert server.resident_mib() < 64


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/app", {"pod/memory.max": 256 << 20, "pod/app/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": 256 << 20}),
    ],
    ids=["version 2, on the parent", "version 1, in a container"],
)
def test_memory_above_the_cgroups_is_reported(tmp_path, caplog, membership, files):
    tree = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (tree | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    machine.check_memory(Config(memory=Size.parse("192m")), tmp_path)
    assert caplog.messages == []
    machine.check_memory(Config(memory=Size.parse("256m")), tmp_path)
    assert "256 MiB of memory that this cgroup allows" in caplog.text


def test_the_metrics_port(launch, make_wire):
    server = launch("--metrics-port", "0")
    make_wire(server).set("key", "value")
    url = re.search(r"http://127\.0\.0\.1:\d+/metrics", server.log)[0]
    with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
        assert "memcached_current_items 1" in response.read().decode()
    assert server.stop() == 0


def test_a_server_imports_nothing_large_that_it_does_not_use(launch):
    log = launch(env={"PYTHONPROFILEIMPORTTIME": "1"}).log
    imported = set(re.findall(r"\| +([\w.]+)$", log, re.MULTILINE))
    assert "click" in imported
    assert not imported & {"asyncio", "ssl", "rich", "prometheus_client", "ctypes", "tomli_w"}
