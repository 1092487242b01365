"""The manual's examples run, and its output is what the commands print."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from memglass import _core, metric_families

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert found
    return found


def run_example(source, addresses):
    """Run it with the ports 11211, 11212, ... changed to those of the test's server."""
    ports = {str(11211 + index): str(port) for index, (_, port) in enumerate(addresses)}
    source = re.sub(r"1121\d", lambda port: ports[port[0]], source)
    subprocess.run([sys.executable, "-c", source], check=True)


def shape(output):
    """Without the times and ports, which differ from run to run."""
    return re.sub(r"\d[\d.:-]*(ms|[smh]\b)?( \d+[sm]\b)?", "#", output).split()


@pytest.mark.parametrize("example", blocks("writes.md", "python"), ids=lambda text: text.split()[1])
def test_the_guide_to_writes(memglass_server, example):
    run_example(example, memglass_server.addresses)
    assert any(event.outcome == "stored" for event in memglass_server.events)


def test_the_guide_to_testing(tmp_path):
    for number, example in enumerate(blocks("testing.md", "python")):
        (tmp_path / f"test_{number}.py").write_text(example)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:locust"]
    assert (
        "5 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    )


@pytest.mark.parametrize("command", ["explain product:1001:status", "doctor"])
def test_the_incident(launch, run_at, command):
    server = launch(*(f"-ltag[{name}]:127.0.0.1:0" for name in ("web", "admin", "cron")))
    run_example(blocks("tutorial.md", "python")[0], server.addresses)

    prompt = f"$ memglass {command}\n"
    (printed,) = (block for block in blocks("tutorial.md", "console") if block.startswith(prompt))
    assert shape(run_at(server.address, *command.split())) == shape(printed.removeprefix(prompt))


def test_every_finding_is_documented():
    page = (DOCS / "findings.md").read_text()
    assert [finding for finding in _core.FINDINGS if f"| `{finding}` |" not in page] == []


def test_every_metric_of_our_own_is_documented():
    ours = re.findall(r'"(memglass_\w+)"', Path(metric_families.__file__).read_text())
    assert set(ours) == set(re.findall(r"`(memglass_\w+)", (DOCS / "monitoring.md").read_text()))
