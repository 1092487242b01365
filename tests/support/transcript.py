r"""Conversations in the text and meta protocols, read from a file and played to a server.

    # A title begins a case, which gets a server of its own
    $ -C                        the server's flags
    set k 0 0 1 / a -> STORED   request -> reply, with " / " between lines
    set k 0 0 1 noreply / a ->  no reply
    quit -> (closed)            the server closes the connection
    + 1.5                       the server's clock moves on this many seconds

A title that begins "differs:" marks a case that memcached answers otherwise. Text may hold
escapes (`\x20`), and these:

    {a*251}     251 times the letter
    {name}      in a reply, a number: the same each time, and unlike that of any other name;
                in a request, that number
    {}          in a reply, any number
    {now+60}    in a request, the server's Unix time plus 60
"""

import re
from dataclasses import dataclass, field

CLOSED = "(closed)"
# Lets the commonest reply fit beside its request.
BAD_FORMAT = "CLIENT_ERROR bad command line format"


@dataclass
class Case:
    title: str
    flags: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    @property
    def differs(self):
        return self.title.startswith("differs:")

    @property
    def moves_clock(self):
        return any(step.startswith("+ ") for step in self.steps)


def read_cases(path):
    cases = []
    for line in filter(None, path.read_text(encoding="utf-8").splitlines()):
        if line.startswith("# "):
            cases.append(Case(line.removeprefix("# ")))
        elif line.startswith("$ "):
            cases[-1].flags = line.split()[1:]
        else:
            cases[-1].steps.append(line)
    return cases


def expand(text):
    """The lines that `text` stands for."""
    text = re.sub(r"\{(.)\*(\d+)\}", lambda match: match[1] * int(match[2]), text)
    return [
        line.encode().decode("unicode_escape").encode("latin-1").decode(errors="surrogateescape")
        for line in text.replace("BAD_FORMAT", BAD_FORMAT).split(" / ")
    ]


class Player:
    def __init__(self, server, wire):
        self.server = server
        self.wire = wire
        self.numbers = {}

    def play(self, case):
        for step in case.steps:
            if step.startswith("+ "):
                self.expect_nothing_more()
                self.server.advance(float(step.removeprefix("+ ")))
                continue
            request, _, reply = step.rpartition(" ->")
            self.send(request.rstrip())
            for line in expand(reply.strip()) if reply else []:
                if line == CLOSED:
                    assert self.wire.rest() == b"", step
                    return
                self.expect(line, step)
        self.expect_nothing_more()

    def send(self, request):
        request = re.sub(
            r"\{now([+-]\d+)\}", lambda match: str(self.wire.stat("time") + int(match[1])), request
        )
        request = re.sub(r"\{(\w+)\}", lambda match: self.numbers[match[1]], request)
        self.wire.send("".join(f"{line}\r\n" for line in expand(request)))

    def expect(self, expected, step):
        pieces = re.split(r"\{(\w*)\}", expected)
        literals, names = pieces[::2], pieces[1::2]
        line = self.wire.line()
        if not names and line == expected:
            return  # A pattern as long as the largest value would take seconds to compile.
        match = re.fullmatch(r"(\d+)".join(map(re.escape, literals)), line)
        assert match, f"{step[:200]}\ngot {line[:200]!r}"
        for name, number in zip(names, match.groups(), strict=True):
            if name in self.numbers:
                assert number == self.numbers[name], f"{step}\n{name} has changed"
            elif name:
                assert number not in self.numbers.values(), f"{step}\n{name} is not new"
                self.numbers[name] = number

    def expect_nothing_more(self):
        self.wire.send("mg end-of-case Oend\r\n")
        self.expect("EN Oend", "nothing more")
