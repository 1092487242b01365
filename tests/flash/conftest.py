import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("flash")

from support.process import program  # noqa: E402


@pytest.fixture
def path(tmp_path):
    """For a flash file, which is too large to leave behind."""
    yield tmp_path / "flash"
    for file in tmp_path.glob("flash*"):
        file.unlink()


@pytest.fixture(params=[False, True], ids=["direct", "cached"])
def server(make_server, path, request):
    """One that moves every value at once, and keeps it there."""
    flash = {"files": f"{path}:32m", "item_age": 0, "recache": False, "page_cache": request.param}
    return make_server(flash=flash)


@pytest.fixture(scope="session")
def bad_disk(tmp_path_factory):
    """`bad_disk(**faults)` is the environment for a server with the faults of bad_disk.c."""
    library = tmp_path_factory.mktemp("bad_disk") / "bad_disk.so"
    source = Path(__file__).with_name("bad_disk.c")
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", library, source], check=True)
    return lambda **faults: (
        {"LD_PRELOAD": str(library)}
        | {f"DISK_{name.upper()}": str(value) for name, value in faults.items()}
    )
