"""The password file of `-Y` and `-S`. No message quotes it."""

import codecs
import logging
import re
import socket
from pathlib import Path

from memglass.errors import ConfigError, trying_to

log = logging.getLogger("memglass")

# The text login ends the name at a space, and SASL ends both parts at a NUL.
ENTRY = re.compile(rb"([^\0- :]+):([^\0]+)")


def read_users(file: Path) -> list[tuple[bytes, bytes]]:
    users = []
    for number, line in enumerate(map(bytes.lstrip, read_lines(file)), start=1):
        if not line or line.startswith(b"#"):
            continue
        if not (entry := ENTRY.fullmatch(line)):
            expected = "user:password in UTF-8, with no space in the name"
            raise ConfigError(f"{file}, line {number}: expected {expected}")
        user, password = entry.groups()
        if password != password.strip():
            log.warning("%s, line %d: the spaces around this password are part of it", file, number)
        users += [(name, password) for name in names_of(user)]
    if not users:
        # To the core, no users means no login.
        raise ConfigError(f"the password file {file} has no user:password line")
    return users


def all_names_of(listed: list[str], users: list[tuple[bytes, bytes]]) -> list[str]:
    """For `read_only_users`. A misspelt name, or a second one, would keep a user's rights."""
    bare_names = {name.decode(): names_of(name)[-1] for name, _ in users}
    for user in listed:
        if user not in bare_names:
            raise ConfigError(f"read_only_users: the password file has no user {user!r}")
    wanted = {bare_names[user] for user in listed}
    return [name for name, bare in bare_names.items() if bare in wanted]


def read_lines(file: Path) -> list[bytes]:
    """Clients send passwords as UTF-8, so one in another encoding could never match."""
    with trying_to(f"read the password file {file}"):
        content = file.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        content.decode()
    except UnicodeDecodeError as error:
        number = len(content[: error.start + 1].splitlines())
        raise ConfigError(f"{file}, line {number}: this is not UTF-8; save it as UTF-8") from None
    return content.splitlines()


def names_of(user: bytes) -> list[bytes]:
    """Cyrus SASL adds `@` and the host's name to a bare name, so memcached's files have it."""
    name, _, realm = user.partition(b"@")
    is_local = name and realm.lower() == socket.gethostname().encode().lower()
    return [user, name] if is_local else [user]
