"""How `explain` reads for a pool: which nodes have the key, above their merged history."""

from collections.abc import Iterator, Mapping

import click

from memglass.reports import explain as report
from memglass.reports.explain import Explanation
from memglass.views import explain, json, units, wording


def render(stories: Mapping[str, Explanation], everything: bool) -> str:
    merged = report.merge(stories)
    return explain.render_under(verdicts(stories, merged), merged, everything)


def verdicts(stories: Mapping[str, Explanation], merged: Explanation) -> Iterator[str]:
    places = report.holders(stories) or report.last_seen(stories)[:1]
    for server in places:
        yield from explain.verdict(stories[server], f" on {server}")
    if not places:
        yield from explain.verdict(merged, f" on {units.counted(len(stories), 'node')}")
    if words := warning(stories):
        yield ""
        yield click.style(wording.paragraph(words, "! "), fg="red")


def warning(stories: Mapping[str, Explanation]) -> str | None:
    if (count := len(report.holders(stories))) < 2:
        return None
    return (
        f"{count} nodes hold this key, so clients hash it differently, or did before the pool "
        "changed. A write or a delete reaches only one copy. Give every client the same list of "
        "nodes, spelled alike, and the same hashing."
    )


def documents(stories: Mapping[str, Explanation]) -> list[dict[str, object]]:
    """What `--json` prints."""
    return [{"server": server} | json.fields_of(story) for server, story in stories.items()]
