"""Hiding in the reports what the nodes' `audit.redact` hides in their audit logs."""

import re
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes

from msgspec import structs

from memglass import _core
from memglass.client import Client
from memglass.events import StoreEvent
from memglass.reports import stats
from memglass.reports.explain import Explanation
from memglass.reports.findings import FindingGroup
from memglass.reports.keys import FamilyReport
from memglass.reports.top import HotKey

Patterns = tuple[bytes, ...] | None  # A value of `audit.redact`.

DIGEST = re.compile("#[0-9a-f]{16}")
WHOLE_KEY = _core.Redaction([b"*"])
DEFAULT_PATTERNS: Patterns = None
ESCAPE = re.compile(r"\\(.)")


def fetch_patterns(client: Client) -> Patterns:
    """A node's `audit.redact`, or the default if it has none or is memcached."""
    fields = stats.fetch(client, "settings").fields
    if "audit_redact_patterns" not in fields:
        return DEFAULT_PATTERNS
    listed = (text for name, text in fields.items() if re.fullmatch(r"audit_redact_\d+", name))
    return tuple(map(unquote_to_bytes, listed))


class Redactor:
    """Hides a key everywhere if any node would hide it. Keys come and go as text, with `%XX`."""

    def __init__(self, nodes: Iterable[Patterns]) -> None:
        self._redactions = [_core.Redaction(it) for it in set(nodes)]

    def hides(self, key: str) -> bool:
        return self._redacted(key) is not None

    def key(self, key: str) -> str:
        return self._redacted(key) or key

    def _redacted(self, key: str) -> str | None:
        raw = unquote_to_bytes(key)
        forms = {form for it in self._redactions if (form := it.key(raw)) is not None}
        # Where nodes disagree, each one's form shows a part that another hides.
        form = WHOLE_KEY.key(raw) if len(forms) > 1 else next(iter(forms), None)
        return None if form is None else _core.as_text(form)

    def pattern(self, pattern: str) -> str:
        """One that was learned from few keys can spell a secret out. That part becomes a star."""
        redacted = self._redacted(pattern)
        return pattern if redacted is None else DIGEST.sub("*", redacted)

    def event(self, event: StoreEvent) -> StoreEvent:
        if event.key is None or not self.hides(event.key):
            return event
        return structs.replace(event, key=self.key(event.key), value=None)

    def family(self, family: FamilyReport) -> FamilyReport:
        return structs.replace(family, pattern=self.pattern(family.pattern))

    def hot_key(self, entry: HotKey) -> HotKey:
        return structs.replace(entry, key=self.key(entry.key))

    def finding(self, group: FindingGroup) -> FindingGroup:
        example, pattern, pool = group.example, group.pattern, group.pool
        key = pool.key if pool else example and example.key
        # A pattern may have its star where the prefix was, and keep the secret.
        if key and self._gives_away(pattern, key):
            pattern = key
        pattern = self.pattern(pattern)
        is_safe = pattern == group.pattern and not any(map(self._hides_glob, group.rule_keys))
        return structs.replace(
            group,
            pattern=pattern,
            example=example and self.event(example),
            pool=pool and structs.replace(pool, key=self.key(pool.key)),
            rule_keys=group.rule_keys if is_safe else (),
            remedy=group.remedy if is_safe else None,
        )

    def _gives_away(self, pattern: str, key: str) -> bool:
        shown = self.pattern(key)
        return shown != key and any(word not in shown for word in re.findall(r"[^\W_]+", pattern))

    def _hides_glob(self, glob: str) -> bool:
        text = ESCAPE.sub(r"\1", glob)
        return self.pattern(text) != text

    def story(self, story: Explanation, hide_key: bool) -> Explanation:
        """`hide_key` is for a key that is not hidden itself, but is the end of one that is."""
        whole = _core.as_text(WHOLE_KEY.key(unquote_to_bytes(story.key)) or b"")
        key = self._redacted(story.key) or (whole if hide_key else story.key)
        return structs.replace(
            story,
            key=key,
            similar_keys=list(map(self.key, story.similar_keys)),
            history=list(map(self.event, story.history)),
        )
