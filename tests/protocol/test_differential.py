"""The same random requests go to memglass and to a real memcached, and the replies must agree.

MEMGLASS_TEST_MEMCACHED names another memcached binary, and MEMGLASS_TEST_SEEDS how many seeds to
run. A failure replays from the seed in its test's name.
"""

import os
import re
from collections import defaultdict, deque

import pytest

from support import binary, memcached
from support.traffic import PLAIN_KEYS, Traffic

SEEDS = range(int(os.environ.get("MEMGLASS_TEST_SEEDS", "3")))
REQUESTS_PER_SEED = 2000
COUNTERS = re.compile(r"cmd_(get|set|touch|flush)|(?!slab)\w+_(hits|misses|badval)")


class Seconds(int):
    """memcached's clock ticks in whole seconds, from a start that it also rounds."""

    def __eq__(self, other):
        return isinstance(other, int) and abs(self - other) <= 2

    def __ne__(self, other):
        return not self == other

    __hash__ = None


class Side:
    """One server, and its replies in a form that the other's can equal."""

    def __init__(self, server, make_wire):
        self.text, self.binary = make_wire(server), make_wire(server)
        self.tokens = defaultdict(list)

    def replies(self, request):
        data = request.encode(self.tokens[request.key])
        if request.protocol == "binary":
            replies = binary.exchange(self.binary, data)
            return [reply._replace(cas=self.name_token(request, reply.cas)) for reply in replies]
        self.text.send(data + b"mn\r\n")
        return [self.parse(request, line) for line in iter(self.text.line, "MN")]

    def parse(self, request, line):
        match line.split(" "):
            case ["VALUE", key, flags, size, *cas]:
                tokens = [self.name_token(request, int(token)) for token in cas]
                return [key, flags, *tokens, self.text.block(int(size))]
            case ["VA", size, *flags]:
                return ["VA", *self.parse_flags(request, flags), self.text.block(int(size))]
            case ["HD" | "NS" | "EX" | "NF" | "EN" as code, *flags]:
                return [code, *self.parse_flags(request, flags)]
        return line

    def parse_flags(self, request, flags):
        for flag in flags:
            if flag.startswith("c"):
                yield self.name_token(request, int(flag[1:]))
            elif flag.startswith("t") and flag != "t-1":
                yield Seconds(flag[1:])
            else:
                yield flag

    def name_token(self, request, token):
        """The servers' numbers differ, but must change at the same moments."""
        seen = self.tokens[request.key]
        if token and token not in seen:
            seen.append(token)
        return token and f"token {seen.index(token)}"

    def size(self, key):
        """The item's size by `me`, which counts as no access."""
        return self.text.ask(f"me {key}").partition("size=")[2]

    def counters(self):
        return {name: n for name, n in self.text.stats().items() if COUNTERS.fullmatch(name)}


def settle_counter(key, ours, theirs):
    """memcached pads a counter that loses digits, and drops the marks of one that gains any."""
    item, padded = ours.text.gets(key), theirs.text.gets(key)
    assert (item.value, item.flags) == (padded.value.rstrip(), padded.flags)
    for side in (ours, theirs):
        side.text.set(key, item.value)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("protocols", ["text", "meta", "binary", "text meta binary"])
def test_replies_agree_with_memcached(server, make_wire, cleanup, protocols, seed):
    ours = Side(server, make_wire)
    # While a background thread holds a counter, memcached replaces it and drops its marks.
    reference = cleanup.enter_context(memcached.running("-o", "no_lru_maintainer,no_lru_crawler"))
    theirs = Side(reference, make_wire)
    is_current = theirs.text.stats()["version"] == memcached.PROTOCOL_LEVEL
    traffic = Traffic(seed, suit_older_memcached=not is_current)
    history = defaultdict(lambda: deque(maxlen=8))

    for _ in range(REQUESTS_PER_SEED):
        request = getattr(traffic, traffic.one_of(*protocols.split()))()
        sizes = [side.size(request.key) for side in (ours, theirs) if request.is_arithmetic]
        shown = repr(request.encode(theirs.tokens[request.key]).replace(b"k" * 250, b"k..."))[:150]

        expected = theirs.replies(request)
        history[request.key].append(f"{shown} -> {str(expected)[:150]}")
        assert ours.replies(request) == expected, "\n".join(history[request.key])

        if sizes and all(sizes) and sizes != [side.size(request.key) for side in (ours, theirs)]:
            settle_counter(request.key, ours, theirs)

    for key in PLAIN_KEYS:
        assert ours.text.get(key) == theirs.text.get(key)
    if is_current:
        assert ours.counters() == theirs.counters()
