import pytest

from security.accounts import PASSWORDS
from security.certificates import Authority


@pytest.fixture
def auth_file(tmp_path):
    path = tmp_path / "users"
    path.touch(0o600)
    path.write_text("".join(f"{user}:{password}\n" for user, password in PASSWORDS.items()))
    return path


@pytest.fixture
def guarded(make_server, auth_file):
    """An embedded server that demands a login, and would obey any command after one."""
    return make_server(auth_file=str(auth_file), allow_shutdown=True)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "trusted")
