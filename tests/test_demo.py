"""`memglass demo` does what it says, and the commands that it suggests show it."""

import json
import re
import shlex
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from support.process import Process

MEMGLASS = [sys.executable, "-m", "memglass"]


@pytest.mark.slow
def test_the_suggested_commands_show_the_incident_and_the_hog():
    with Process([*MEMGLASS, "demo", "--seconds", 100]) as demo:
        demo.wait_for_log("Ctrl-C")
        assert "traffic is simulated" in demo.log
        server = re.search(r"MEMGLASS_SERVER=(127.0.0.1:\d+)\n", demo.log)[1]
        suggested = map(shlex.split, re.findall(r"  memglass (.*?) +#", demo.log))
        commands = {words[0]: words for words in suggested}

        def ask(name):
            words = [*MEMGLASS, *commands[name], "-s", server, "--json"]
            return json.loads(subprocess.check_output(words))

        assert ask("explain")["item"]["writer"] in ("cron", "admin")
        assert {(it["finding"], it["pattern"]) for it in ask("doctor")} == {
            ("blind_overwrite", "product:*:status"),
            ("stale_fill", "stock:*"),
            ("never_read", "export:*:csv"),
        }
        assert ask("size")["curve"]

        url = re.search(r"http://\S+", demo.log)[0]
        with build_opener(ProxyHandler({})).open(url) as page:
            assert b"simulated traffic" in page.read()
        assert demo.stop(signal.SIGINT) == 128 + signal.SIGINT
        assert "Traceback" not in demo.log


def test_without_the_dashboard_extra_it_runs_and_ends_on_time():
    program = "import sys; sys.modules['flask'] = None; from memglass.cli import main; main()"
    words = [sys.executable, "-c", program, "demo", "--seconds", "0.2"]
    assert "pip install 'memglass[dashboard]'" in subprocess.check_output(words, text=True)
