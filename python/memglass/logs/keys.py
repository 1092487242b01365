"""Finding a key in a log, where it is escaped and may be redacted."""

import json
import re
from functools import cached_property
from urllib.parse import unquote_to_bytes

from memglass import _core

DIGEST = re.compile(rb"#[0-9a-f]{16}")
# The last of a key, which is the secret. An earlier one is mostly a prefix that many keys share.
LAST_DIGEST = re.compile(rb'#[0-9a-f]{16}(?![^"]*#[0-9a-f]{16})')
MAX_KEY_BYTES = 250


class KeySearch:
    """A key pattern, which also matches keys whose redacted parts it spells out.

    The server's `audit.redact` is not needed: whatever it hid is some run of the key's bytes, so a
    digest in the log is looked up among those of every such run.
    """

    def __init__(self, glob: bytes) -> None:
        self._pattern = _core.Pattern(glob)
        self._literals = self._pattern.literals()
        self._digest = LAST_DIGEST if len(self._literals) == 1 else DIGEST
        self._needles = longest_spelling(self._literals)

    @classmethod
    def exactly(cls, key: bytes) -> "KeySearch":
        return cls(re.sub(rb"[*?\\]", rb"\\\g<0>", key))

    def needles(self, block: bytes) -> list[bytes]:
        """Each line of the block that matches has one of these in it."""
        if b"#" not in block:
            return self._needles
        return [*self._needles, *self._secrets.keys() & self._digest.findall(block)]

    def matches(self, logged: str) -> bool:
        key = unquote_to_bytes(logged)
        return self._pattern.matches(key) or (
            b"#" in key
            and self._pattern.matches(DIGEST.sub(lambda it: self._secrets.get(it[0], it[0]), key))
        )

    @cached_property
    def _secrets(self) -> dict[bytes, bytes]:
        everything = _core.Redaction([b"*"])
        runs = {
            literal[start:end]
            for literal in self._literals
            if len(literal) <= MAX_KEY_BYTES
            for end in range(len(literal) + 1)
            for start in range(end)
        }
        typed = {it: it for literal in self._literals for it in DIGEST.findall(literal)}
        return typed | {everything.key(run) or run: run for run in runs}


def longest_spelling(literals: list[bytes]) -> list[bytes]:
    """Of the longest part of a pattern, with the quote beside it if it is at an end of the key."""
    if len(literals) == 1:
        return spellings(_core.as_text(literals[0]))
    # Beside a wildcard, a stray byte may be part of a letter, and so not be escaped.
    texts = (literal.decode(errors="replace") for literal in literals)
    parts = [_core.as_text(part.encode()) for text in texts for part in text.split("\ufffd")]
    index = max(range(len(parts)), key=lambda index: len(parts[index]))
    inside = slice(0 if index == 0 else 1, None if index == len(parts) - 1 else -1)
    return [spelling[inside] for spelling in spellings(parts[index])]


def spellings(text: str) -> list[bytes]:
    """As a JSON string. Other programs, through which a log may have passed, write only ASCII."""
    return list({json.dumps(text, ensure_ascii=only).encode() for only in (False, True)})
