"""What a server leaves to the program that replaces it in a live restart.

Open files stay open across `exec`. One variable tells the new program what each of them is for.
"""

import json
import logging
import os
import socket
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec import Struct, field

from memglass import _core
from memglass.config.model import SECRET_FILES, Config
from memglass.config.reload import replaced
from memglass.errors import ConfigError

log = logging.getLogger("memglass")

VARIABLE = "MEMGLASS_INHERITANCE"

Kind = Literal["port", "socket", "metrics", "snapshot", "flash", "secret", "events", "channel"]


class OpenFile(Struct, frozen=True):
    kind: Kind
    name: str  # The address or path as the settings give it, or the name of a plugin.
    fd: int


class Inheritance(Struct, kw_only=True):
    version: int = _core.HANDOVER_VERSION
    command: list[str]
    directory: str  # Where the first program was started.
    pid_file: str | None
    files: list[OpenFile] = field(default_factory=list)
    # The child that is serving meanwhile. Without one, this is only a trial.
    predecessor: int | None = None

    @classmethod
    def receive(cls) -> Self | None:
        """From the environment. No program that this one starts inherits any of it."""
        if (text := os.environ.pop(VARIABLE, None)) is None:
            return None
        document = json.loads(text)  # Unlike msgspec, it keeps paths that are not UTF-8.
        if (version := document["version"]) != _core.HANDOVER_VERSION:
            raise ConfigError(
                f"the running server hands over in version {version}, and memglass {_core.VERSION}"
                f" takes version {_core.HANDOVER_VERSION}; stop it and start it again"
            )
        inheritance = msgspec.convert(document, cls)
        inheritance.set_inheritable(False)
        return inheritance

    def as_variable(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(msgspec.to_builtins(self))}

    def starting_directory(self) -> str:
        """A daemon has left the first one, but its plugins and PYTHONPATH may name paths in it."""
        return self.directory if os.access(self.directory, os.X_OK) else os.curdir

    def set_inheritable(self, inheritable: bool) -> None:
        for file in self.files:
            os.set_inheritable(file.fd, inheritable)


class Estate:
    """The open files that a server has inherited, if any, and those that it can pass on."""

    def __init__(self, inheritance: Inheritance | None = None) -> None:
        self.predecessor = inheritance.predecessor if inheritance else None
        self.unclaimed = list(inheritance.files) if inheritance else []
        self.kept: list[OpenFile] = []

    def claim(self, kind: Kind, name: object) -> int | None:
        """The caller then owns the descriptor."""
        for file in self.unclaimed:
            if (file.kind, file.name) == (kind, str(name)):
                self.unclaimed.remove(file)
                return file.fd
        return None

    def claim_socket(self, kind: Kind, name: object) -> socket.socket | None:
        fd = self.claim(kind, name)
        return None if fd is None else socket.socket(fileno=fd)

    def keep(self, kind: Kind, name: object, fd: int) -> None:
        """The descriptor stays the caller's, and open for as long as the server runs."""
        self.kept.append(OpenFile(kind, str(name), fd))

    def give_up_the_rest(self) -> None:
        """Close what the new settings have no use for."""
        while self.unclaimed:
            file = self.unclaimed.pop()
            os.close(file.fd)
            if file.kind in ("socket", "snapshot"):
                with suppress(OSError):
                    Path(file.name).unlink()

    def with_secrets(self, config: Config) -> Config:
        """After `-u`, a file that only root can read is read from the copy that root has made."""
        for key in SECRET_FILES:
            path: Path | None = attrgetter(key)(config)
            if path is None:
                continue
            if (copy := self.claim("secret", path)) is not None:
                if not os.access(path, os.R_OK):
                    log.warning("cannot read %s any more, so it counts as unchanged", path)
                    config = replaced(config, key, Path(f"/proc/self/fd/{copy}"))
                self.keep("secret", path, copy)
            elif config.run_as and os.geteuid() == 0 and path.is_file():
                copy = os.memfd_create("secret")
                os.write(copy, path.read_bytes())
                self.keep("secret", path, copy)
        return config
