"""Audit logs to ask, and the commands that ask them."""

import gzip
import json

import pytest
from click.testing import CliRunner

from logs.lines import text_of
from memglass.commands import doctor, explain, log


@pytest.fixture(autouse=True)
def _in_a_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    """`write(name, lines)` makes a log, packed if its name says so, and returns the name."""

    def write(name, lines):
        data = lines if isinstance(lines, bytes) else text_of(lines)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return name

    return write


@pytest.fixture
def run():
    def run(command, *args, status=0, env=None):
        chosen = {"log": log, "explain": explain, "doctor": doctor}[command].command
        result = CliRunner().invoke(chosen, list(map(str, args)), env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def found(run):
    """One field of each line that `log --json` prints."""

    def found(*args, field="key", **options):
        lines = run("log", "--json", *args, **options).stdout.splitlines()
        return [json.loads(line).get(field) for line in lines]

    return found


@pytest.fixture
def serve(make_server, make_wire):
    """`serve(name, requests)` has a real server log what it makes of them."""

    def serve(name, requests, **audit):
        server = make_server(audit={"log": name} | audit)
        wire = make_wire(server)
        wire.send(requests + b"mn\r\n")
        while wire.line() != "MN":
            pass
        server.stop()
        return name

    return serve
