"""`-u` gives up root for good, in every thread, before any plugin's code runs."""

import os
import pwd
import re
import tempfile
from pathlib import Path

import pytest

from security.accounts import text_login
from security.command import refusal

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")

PLUGIN = """
import os
print("imported as", os.getresuid(), os.getresgid(), os.getgroups(), flush=True)

class Witness:
    def on_events(self, events):
        pass
"""


@pytest.fixture
def nobody():
    return pwd.getpwnam("nobody")


@pytest.fixture
def public_directory():
    """pytest's own temporary directories are closed to other users."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def test_every_thread_loses_roots_user_and_groups(launch, make_wire, nobody):
    server = launch("-u", "nobody", extra_groups=[0, 1])
    make_wire(server).set("key", "value")

    threads = list(Path(f"/proc/{server.pid}/task").iterdir())
    assert len(threads) > 1
    for thread in threads:
        status = dict(re.findall(r"(\w+):\t(.*)", (thread / "status").read_text()))
        assert set(status["Uid"].split()) == {str(nobody.pw_uid)}
        assert set(status["Gid"].split()) == {str(nobody.pw_gid)}
        assert not {"0", "1"} & set(status["Groups"].split())
        assert int(status["CapPrm"], 16) == 0


def test_a_plugin_is_imported_only_afterwards(launch, nobody, public_directory):
    (public_directory / "witness.py").write_text(PLUGIN)
    server = launch(
        *("-u", "nobody", "--plugin", "witness:Witness"),
        env={"PYTHONPATH": str(public_directory)},
        extra_groups=[0],
    )
    expected = f"{(nobody.pw_uid,) * 3} {(nobody.pw_gid,) * 3} []"
    assert re.findall(r"imported as (.*)", server.log) == [expected]


def test_secrets_that_only_root_can_read_still_load(launch, make_wire, auth_file, authority):
    authority.key_file.chmod(0o600)
    server = launch("-u", "nobody", "-Y", auth_file, *authority.flags())
    assert text_login(make_wire(server, tls=authority.context())).ask("mn") == "MN"


def test_an_unknown_user_stops_the_start():
    assert "no-such-user" in refusal("-u", "no-such-user")
