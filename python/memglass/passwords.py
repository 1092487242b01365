"""The password file of `-Y` and `-S`. No message quotes it."""

import codecs
import logging
import re
from pathlib import Path

from memglass.errors import ConfigError, trying_to

log = logging.getLogger("memglass")

# The text login ends the name at a space, and SASL ends both parts at a NUL.
ENTRY = re.compile(rb"([^\0- :]+):([^\0]+)")


def read_users(file: Path) -> list[tuple[bytes, bytes]]:
    with trying_to(f"read the password file {file}"):
        lines = file.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    users = []
    for number, line in enumerate(map(bytes.lstrip, lines), start=1):
        if not line or line.startswith(b"#"):
            continue
        if not (entry := ENTRY.fullmatch(line)):
            expected = "user:password in UTF-8, with no space in the name"
            raise ConfigError(f"{file}, line {number}: expected {expected}")
        user, password = entry.groups()
        if password != password.strip():
            log.warning("%s, line %d: the spaces around this password are part of it", file, number)
        users.append((user, password))
    if not users:
        # To the core, no users means no login.
        raise ConfigError(f"the password file {file} has no user:password line")
    return users
