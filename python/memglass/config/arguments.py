"""Command lines that memcached's getopt accepts and click would refuse."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice


def normalize(arguments: Sequence[str], with_values: Collection[str]) -> Iterator[str]:
    """`with_values` are the flags that take a value, which is passed on as it is."""
    rest = iter(arguments)
    for argument in rest:
        if not argument.strip() or argument == "memcached":
            # systemd passes an unset ${OPTIONS} as "", and the official image takes its own name.
            continue
        # memcached counts the flag, and ignores its value.
        yield "--verbose" if argument.startswith("--verbose=") else argument
        if needs_next(argument, with_values):
            yield from islice(rest, 1)
        elif not argument.startswith("-") and argument != "config":
            yield from rest  # Another command, with options of its own.


def needs_next(argument: str, with_values: Collection[str]) -> bool:
    if argument.startswith("--") or not argument.startswith("-"):
        return argument in with_values
    # In a bundle such as -vvm64, the first flag that takes a value takes all that follows.
    takes_value = [f"-{letter}" in with_values for letter in argument[1:]]
    return any(takes_value) and not any(takes_value[:-1])
