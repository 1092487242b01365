"""Errors whose message is one line that names the cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class ConfigError(ValueError):
    """A setting is wrong, or so is a file or a plugin that it names."""


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    """Say what was being attempted in the message of any OSError, and keep its number."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"cannot {action}: {cause(error)}") from error


def cause(error: BaseException) -> str:
    """An error's message, without the `[Errno 28]` of an OSError."""
    return getattr(error, "strerror", None) or str(error)


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(name, list(known), n=1, cutoff=0)
    return f"unknown {kind} {name!r}; the nearest is {nearest[0]!r}"
