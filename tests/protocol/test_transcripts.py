"""The text and meta protocols, case by case. The notation is in support/transcript.py."""

from contextlib import nullcontext
from pathlib import Path

import pytest

from support import memcached
from support.transcript import Player, read_cases

CASES = {
    f"{path.stem}: {case.title}": case
    for path in sorted(Path(__file__).with_name("transcripts").glob("*.txt"))
    for case in read_cases(path)
}


@pytest.mark.parametrize("name", CASES)
def test_transcript(name, make_server, launch, make_wire):
    case = CASES[name]
    server = launch(*case.flags) if case.flags else make_server()
    Player(server, make_wire(server)).play(case)


if memcached.CHOSEN_BINARY:

    @pytest.mark.parametrize("name", [name for name in CASES if not CASES[name].moves_clock])
    def test_memcached_agrees_unless_the_case_says_that_it_differs(name, make_wire):
        case = CASES[name]
        with memcached.running(*case.flags) as server:
            wire = make_wire(server, timeout=1)
            if wire.ask("version") != f"VERSION {memcached.PROTOCOL_LEVEL}":
                pytest.skip(f"the transcripts follow memcached {memcached.PROTOCOL_LEVEL}")
            disagrees = pytest.raises((AssertionError, EOFError, OSError))
            with disagrees if case.differs else nullcontext():
                Player(server, wire).play(case)
