"""Looking one key up on every node that is up."""

from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote_to_bytes

from memglass.client import Client
from memglass.dashboard.monitor import Overview
from memglass.dashboard.redaction import Patterns, Redactor, fetch_patterns
from memglass.logs.keys import MAX_KEY_BYTES
from memglass.pool import Pool
from memglass.reports import explain
from memglass.reports.explain import Explanation


class BadKey(ValueError):
    """The message says why, without repeating the key."""


@dataclass(frozen=True)
class Search:
    """What the nodes know of a key, redacted."""

    stories: dict[str, Explanation]
    failures: list[str]
    is_hidden: bool

    @property
    def is_known(self) -> bool:
        return any(it.state != "unknown" or it.history for it in self.stories.values())


def search(overview: Overview, typed: str) -> Search:
    """A key may be copied from a page, with `%XX`, or from a program whose keys hold a real `%`."""
    readings = dict.fromkeys([unquote_to_bytes(typed), typed.encode()])
    keys = [key for key in readings if 1 <= len(key) <= MAX_KEY_BYTES]
    if not keys:
        raise BadKey(f"A key has 1 to {MAX_KEY_BYTES} bytes, not {len(typed.encode())}.")
    with Pool([node.target for node in overview.nodes if node.activity]) as living:
        found = [look_up(living, overview, key) for key in keys]
    return max(found, key=lambda it: (it.is_known, it.is_hidden))


def look_up(living: Pool, overview: Overview, key: bytes) -> Search:
    def ask(client: Client, is_memcached: bool = False) -> tuple[Patterns, Explanation]:
        fetch = explain.fetch_presence if is_memcached else explain.fetch
        return fetch_patterns(client), fetch(client, key)

    answers = living.ask(ask, partial(ask, is_memcached=True))
    redactor = Redactor([*overview.patterns, *(it for it, _ in answers.results.values())])
    stories = {server: story for server, (_, story) in answers.results.items()}
    down = [f"{node.server}: {node.remark}" for node in overview.nodes if not node.activity]
    named = (key for story in stories.values() for key in (story.key, *story.similar_keys))
    is_hidden = not stories or any(map(redactor.hides, named))
    return Search(
        {server: redactor.story(story, is_hidden) for server, story in stories.items()},
        [*down, *map(str, answers.failures.values()), *map(str, answers.left_out.values())],
        is_hidden,
    )
