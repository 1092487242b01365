"""The dashboard in this process, where a test decides when it polls, and as a command."""

import sys

import pytest

from dashboard.page import Page
from memglass.client import Endpoint, Target
from memglass.pool import Pool
from support.process import Process


@pytest.fixture
def make_page(cleanup):
    def make(*servers, **options):
        targets = [Target(Endpoint(*server.address), 5) for server in servers]
        return Page(cleanup.enter_context(Pool(targets)), **options)

    return make


@pytest.fixture
def run_dashboard(cleanup):
    """`run_dashboard(servers, *args)` starts the command on a free port of loopback."""

    def run(servers, *args, env=None):
        listed = ",".join("{}:{}".format(*server.address) for server in servers)
        command = [sys.executable, "-m", "memglass", "dashboard", "-s", listed, "-p", "0", *args]
        return cleanup.enter_context(Process(command, env))

    return run
