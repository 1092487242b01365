import pytest

from restart.helpers import Gate
from security.certificates import Authority


@pytest.fixture
def file(tmp_path):
    """An empty configuration file."""
    path = tmp_path / "memglass.toml"
    path.touch()
    return path


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "trusted")
