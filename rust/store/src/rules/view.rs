//! What `readers` lets one writer see. Whatever lists keys, or tells of one, asks this first.

use std::sync::Arc;

use memglass_journal::{Event, Outcome, WriterId};

use super::set::{RuleSet, Terms};

/// The cache as it appears to one writer. The default is the server's own view, which hides nothing.
#[derive(Default)]
pub struct View {
    rules: Arc<RuleSet>,
    writer: WriterId,
}

impl View {
    pub(crate) fn new(rules: Arc<RuleSet>, writer: WriterId) -> Self {
        Self { rules, writer }
    }

    /// The rule by which this key is absent.
    pub fn rule_hiding(&self, key: &[u8]) -> Option<&Terms> {
        self.rules.excluding(self.writer, key).filter(|terms| terms.is_enforced())
    }

    /// Whether the key may be seen. A flush has none, and is no secret.
    pub fn shows(&self, key: &[u8]) -> bool {
        key.is_empty() || self.rule_hiding(key).is_none()
    }

    /// The same for a family's pattern. Those of a rule stand for its own keys, and one that was
    /// learned before the rule came may spell some out.
    pub fn shows_pattern(&self, pattern: &str) -> bool {
        let is_own = |terms: &Terms| terms.rule.keys.iter().any(|glob| glob == pattern);
        self.shows(pattern.as_bytes()) && !self.rules_hiding().any(is_own)
    }

    /// The same for an event. That of a malformed request may have only the start of its key, as
    /// far as a space or the limit, so a pattern's end cannot tell.
    pub fn shows_event(&self, &Event { record, key, .. }: &Event) -> bool {
        let may_match = |glob: &String| {
            glob.split(['*', '?', '\\'])
                .next()
                .is_some_and(|start| key.starts_with(start.as_bytes()))
        };
        let is_fragment = record.outcome == Outcome::Malformed && !key.is_empty();
        let mut globs = self.rules_hiding().flat_map(|terms| &terms.rule.keys);
        self.shows(key) && !(is_fragment && globs.any(may_match))
    }

    /// Whether there is any key that may not be seen.
    pub fn hides_any(&self) -> bool {
        self.rules_hiding().next().is_some()
    }

    /// Whether `writers` keeps this one from changing the key.
    pub fn bars(&self, key: &[u8]) -> bool {
        self.rules.bars(self.writer, key)
    }

    /// Every rule that hides its keys.
    pub fn rules_hiding(&self) -> impl Iterator<Item = &Terms> {
        self.rules.all().iter().filter(|terms| terms.hides_from(self.writer))
    }
}
