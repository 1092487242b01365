"""How the findings between nodes read, for `doctor` and the dashboard."""

import shlex
from collections import Counter
from collections.abc import Sequence

from memglass.reports.findings import Comparison, Deed, FindingGroup
from memglass.views import advice, units

NAMED_NODES = 6


def story(finding: str, example: Comparison) -> str:
    """What happened to the example's key."""
    here, there = example.here, example.there
    if finding == "wrong_node":
        return f"{who(here.writer)} missed it on {here.server} at {when(here)}, but {told(there)}."
    old = f"what {who(here.writer)} stored at {when(here)}"
    if finding == "stale_copy":
        return f"{told(there)}. Since then {who(example.reader)} has read from {here.server} {old}."
    return f"{told(there)}. {here.server} still holds {old}, which nobody has read since."


def fix(groups: Sequence[FindingGroup]) -> str:
    """For groups of one finding."""
    finding, nodes = groups[0].finding, at_fault(groups)
    named = " and ".join(nodes) if len(nodes) <= NAMED_NODES else f"the {len(nodes)} nodes below"
    words = advice.POOL_FIXES[finding]
    if finding == "stale_copy" and any(it.pool and it.pool.is_mutual for it in groups):
        words = advice.STALE_BOTH_WAYS
    return words.format(nodes=named)


def flush_command(groups: Sequence[FindingGroup]) -> str | None:
    if groups[0].finding == "wrong_node":
        return None
    return shlex.join(["memglass", "delete", "-s", ",".join(at_fault(groups)), "--pattern", "*"])


def at_fault(groups: Sequence[FindingGroup]) -> list[str]:
    """The node with the most keys first."""
    counts = sum((Counter(group.pool.nodes) for group in groups if group.pool), Counter[str]())
    return [server for server, _ in counts.most_common()]


def told(deed: Deed) -> str:
    verb = "deleted" if deed.op == "delete" else "stored"
    return f"{who(deed.writer)} {verb} it on {deed.server} at {when(deed)}"


def who(writer: str | None) -> str:
    return writer or "a client"


def when(deed: Deed) -> str:
    return f"{units.local_time(deed.time):%H:%M:%S}"
