"""Locust as a child process: importing it would monkey-patch the tests."""

import importlib.util
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from support.process import Process, unavailable

LOCUSTFILE = Path(__file__).parents[2] / "loadtests" / "locustfile.py"


# A row of the summary: command, name, requests, failures, then the average and least time.
ROW = re.compile(r"^(\w+) +(\w+ \w+) +(\d+) +(\d+)\(.*%\) \| *\d+ +(\d+) ", re.MULTILINE)


class Row(NamedTuple):
    requests: int
    failures: int
    least_time: int


class Run:
    """A finished run, with its summary by command and name, such as "get product hit"."""

    def __init__(self, process):
        self.status = process.popen.wait(60)
        self.log = process.log
        self.rows = {
            f"{command} {name}": Row(*map(int, figures))
            for command, name, *figures in ROW.findall(self.log)
        }

    def count(self, row):
        return self.rows[row].requests if row in self.rows else 0

    def assert_passed(self):
        assert self.status == 0, self.log
        assert self.rows, self.log
        assert not any(row.failures for row in self.rows.values()), self.log

    def assert_failed(self, cause):
        assert self.status == 1, self.log
        assert cause in self.log, self.log


@pytest.fixture
def start_locust(cleanup, tmp_path):
    if importlib.util.find_spec("locust") is None:
        unavailable("locust is not installed")

    def start(*arguments, **variables):
        command = [sys.executable, "-m", "locust", "-f", LOCUSTFILE, *arguments]
        return cleanup.enter_context(Process(command, variables, cwd=tmp_path))

    return start


@pytest.fixture
def run_locust(start_locust):
    """`run_locust(nodes, *arguments, **variables)` runs 4 users for a moment, headless."""

    def run(nodes, *arguments, **variables):
        host = ",".join("{}:{}".format(*node.address) for node in nodes)
        load = ["-H", host, "-u", 4, "-r", 100, "-t", "1s"]
        return Run(start_locust("--headless", "--only-summary", *load, *arguments, **variables))

    return run
