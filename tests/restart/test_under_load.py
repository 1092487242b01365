"""The checker sees nothing of a restart, and no wrong value whichever process is killed."""

import os
import signal

import pytest

from restart.checker import Checker
from restart.helpers import RESTARTED, WARMED, child_of, restart, wait_for_end
from serve.helpers import write_many
from support.process import free_port

RESTARTS = int(os.environ.get("MEMGLASS_TEST_RESTARTS", 3))


def test_the_checker_sees_nothing_of_restarts(launch, make_wire, file):
    file.write_text('memory = "96m"')
    server = launch("--config", file)
    wire = make_wire(server)
    with Checker(server.address) as checker:
        for number in range(RESTARTS):
            mib, threads = (64, 200, 128)[number % 3], (1, 3, 8, 2)[number % 4]
            file.write_text(f'memory = "{mib}m"\nthreads = {threads}')
            restart(server)
            stats = wire.stats()
            assert (stats["pid"], stats["threads"]) == (str(server.pid), str(threads))
            assert stats["limit_maxbytes"] == str(mib << 20)
    assert "warning" not in server.log
    print(f"{checker.replies} replies, of which the slowest took {checker.longest_wait:.3f} s")


@pytest.mark.parametrize("victim", ["old", "new"])
@pytest.mark.parametrize("step", ["trial", "start", "move"])
def test_no_value_is_wrong_after_a_kill(launch, make_wire, gate, victim, step):
    flags = ("-p", free_port(), "-m", 256, *gate.flags)
    server = launch(*flags, **gate.options)
    wire = make_wire(server)
    write_many(wire, 150_000)
    with Checker(server.address, clients=4, is_lossy=True):
        if step == "trial":
            server.popen.send_signal(signal.SIGUSR2)
            child = server.wait_for(lambda: child_of(server, "memglass-trial"))
            pids = {"old": server.pid, "new": child}
        else:
            child = gate.restart_halfway(server)
            pids = {"old": child, "new": server.pid}
        if step == "move":
            gate.open()
            while int(wire.stats().get("warm_items", 0)) == 0:
                pass
        os.kill(pids[victim], signal.SIGKILL)
        if step == "start":
            gate.open()

        wait_for_end(child)
        if pids[victim] == server.pid:
            server.popen.wait()
            server = launch(*flags, **gate.options)
        else:
            ending = {"trial": "changed nothing", "start": RESTARTED, "move": WARMED}
            server.wait_for_log(ending[step])
        make_wire(server).set("it", "serves")
