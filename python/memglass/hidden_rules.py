"""Rules that an earlier rule hides, since only the first that matches a key applies."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, product, starmap
from typing import Protocol

# A glob is compared as text, with a character for each byte and these two for the wildcards.
STAR, ANY_BYTE = "\u0100", "\u0101"
WILDCARDS = {"*": STAR, "?": ANY_BYTE}


class NamedKeys(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def keys(self) -> Sequence[str]: ...


def hidden_patterns(
    rules: Iterable[NamedKeys], as_bytes: Callable[[str], bytes]
) -> Iterator[dict[str, str]]:
    """For each rule, its patterns that get no key, with the earlier rule that takes them all."""
    earlier: list[tuple[re.Pattern[str], str]] = []
    for rule in rules:
        globs = {pattern: spelled_out(as_bytes(pattern)) for pattern in rule.keys}
        yield {
            pattern: name
            for pattern, glob in globs.items()
            if (name := next((name for wider, name in earlier if wider.fullmatch(glob)), None))
        }
        earlier += [(covered_by(glob), rule.name) for glob in globs.values()]


def in_words(rule: NamedKeys, hidden: Mapping[str, str]) -> str:
    """What to say after the name of a rule that has hidden patterns."""
    names = list(dict.fromkeys(hidden.values()))
    earlier = f"the earlier rule{'s' * (len(names) > 1)} {' and '.join(names)}"
    if hidden.keys() >= set(rule.keys):
        return f"never applies: all of its keys come under {earlier}"
    return f"never applies to {' or '.join(hidden)}: those keys come under {earlier}"


def share_keys(one: NamedKeys, other: NamedKeys) -> bool:
    """Whether any key could match a pattern of each."""
    globs = ([spelled_out(pattern.encode()) for pattern in rule.keys] for rule in (one, other))
    return any(starmap(overlap, product(*globs)))


def overlap(one: str, other: str) -> bool:
    if STAR not in one:
        one, other = other, one
    if STAR not in other:
        runs = ("".join(map(fitting, run)) for run in one.split(STAR))
        return bool(joined_by_stars(*runs).fullmatch(other))
    # Two stars can take in all that lies between each other's ends.
    heads = zip(one.partition(STAR)[0], other.partition(STAR)[0], strict=False)
    tails = zip(one.rpartition(STAR)[2][::-1], other.rpartition(STAR)[2][::-1], strict=False)
    return all(a == b or ANY_BYTE in (a, b) for a, b in chain(heads, tails))


def fitting(byte: str) -> str:
    return "." if byte == ANY_BYTE else f"[{re.escape(byte)}{ANY_BYTE}]"


def spelled_out(glob: bytes) -> str:
    return re.sub(r"(?s)\\(.)|[*?]", lambda it: it[1] or WILDCARDS[it[0]], glob.decode("latin-1"))


def covered_by(glob: str) -> re.Pattern[str]:
    """Matches the globs whose keys all match this one."""
    runs = (re.escape(run).replace(ANY_BYTE, f"[^{STAR}]") for run in glob.split(STAR))
    return joined_by_stars(*runs)


def joined_by_stars(first: str, *runs: str) -> re.Pattern[str]:
    # The first place that fits a run is never wrong, so nothing is tried twice.
    middle = "".join(f"(?>.*?{run})" for run in runs[:-1])
    return re.compile(first + middle + "".join(f".*{run}" for run in runs[-1:]), re.DOTALL)
