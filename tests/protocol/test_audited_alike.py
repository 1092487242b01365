"""One story leaves the same events, whichever protocol tells it."""

import pytest

from support import binary
from support.binary import Op

# The event, then the request in the text, meta and binary protocols.
STORY = [
    (
        ("replace", "not_stored", "unknown"),
        "replace k 0 0 1\r\n1",
        "ms k 1 MR\r\n1",
        binary.store(Op.REPLACE, "k", "1"),
    ),
    (("add", "stored", None), "add k 0 0 1\r\n1", "ms k 1 ME\r\n1", binary.store(Op.ADD, "k", "1")),
    (("set", "stored", None), "set k 0 0 1\r\n2", "ms k 1\r\n2", binary.store(Op.SET, "k", "2")),
    (
        ("cas", "exists", None),
        "cas k 0 0 1 999999\r\n3",
        "ms k 1 C999999\r\n3",
        binary.store(Op.SET, "k", "3", cas=999999),
    ),
    (
        ("append", "stored", None),
        "append k 0 0 1\r\n4",
        "ms k 1 MA\r\n4",
        binary.request(Op.APPEND, "k", "4"),
    ),
    (("incr", "stored", None), "incr k 1", "ma k", binary.arithmetic(Op.INCREMENT, "k")),
    (("decr", "stored", None), "decr k 1", "ma k MD", binary.arithmetic(Op.DECREMENT, "k")),
    (("touch", "touched", None), "gat 0 k", "mg k T0", binary.timed(Op.GAT, "k", 0)),
    (("delete", "deleted", None), "delete k", "md k", binary.request(Op.DELETE, "k")),
    (
        ("replace", "not_stored", "deleted"),
        "replace k 0 0 1\r\n5",
        "ms k 1 MR\r\n5",
        binary.store(Op.REPLACE, "k", "5"),
    ),
]
EVENTS, TEXT, META, BINARY = zip(*STORY, strict=True)


class Recorder:
    def __init__(self):
        self.events = []

    def on_events(self, events):
        self.events += events


def tell(wire, requests):
    if requests is BINARY:
        binary.exchange(wire, *requests)
    else:
        wire.send("\r\n".join([*requests, "mn", ""]))
        wire.lines(until="MN")


@pytest.mark.parametrize("requests", [TEXT, META, BINARY], ids=["text", "meta", "binary"])
def test_every_protocol_is_audited_alike(make_server, make_wire, requests):
    recorder = Recorder()
    server = make_server(plugins=[recorder])

    tell(make_wire(server), requests)
    server.drain()
    assert tuple((event.op, event.outcome, event.reason) for event in recorder.events) == EVENTS
    assert {(event.key, event.writer) for event in recorder.events} == {("k", "127.0.0.1")}
