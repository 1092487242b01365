"""A build for another system than Linux stops with one line."""

import subprocess
from pathlib import Path

from support.process import program

BUILD_SCRIPT = Path(__file__).parents[1] / "rust/journal/build.rs"


def test_only_linux_passes_the_build_script(tmp_path):
    subprocess.run([program("rustc"), BUILD_SCRIPT, "-o", tmp_path / "script"], check=True)

    def errors(system):
        target = {"CARGO_CFG_TARGET_OS": system}
        output = subprocess.check_output([tmp_path / "script"], env=target, text=True)
        return [line for line in output.splitlines() if line.startswith("cargo::error=")]

    assert errors("linux") == []
    (line,) = errors("macos")
    assert "only on Linux, not on macos" in line
