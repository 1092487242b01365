//! Looking inside. None of it learns or simulates: `optimize` and `catch_up` do that.

use std::sync::Arc;

use memglass_engine::{Key, Now, PAGE_BYTES};
use memglass_families::{FamilyId, Matcher, Scope};
use memglass_journal::{Finding, Mentions, Subscriber};
use memglass_sight::{
    Expected, FamilyFinding, FamilyStats, FindingGroup, Fullness, Loading, SizeCurve,
};

use super::assembly::Store;
use crate::explain::{self, Explanation};
use crate::families::family_stats;
use crate::fetch::Hit;
use crate::peek::{self, Peeked};
use crate::rules::{Rule, Terms};
use crate::scan::{self, Cursor};
use crate::stats::Stats;

impl Store {
    /// Visits the next dozen or so live items, and returns where to go on from.
    pub fn scan(&self, cursor: Cursor, now: Now, visit: impl FnMut(Hit)) -> Option<Cursor> {
        scan::scan(&self.shards, cursor, now, visit)
    }

    /// Adds the writers that items and past events name, asking `proceed` as `sweep` does. Returns
    /// the subscribers, whose queues may name others.
    pub fn find_mentions(
        &self,
        mentions: &mut Mentions,
        now: Now,
        proceed: impl FnMut() -> bool,
    ) -> Vec<Arc<Subscriber>> {
        crate::mentions::find(&self.shards, mentions, now, proceed)
    }

    /// Whether a key has a live item. It counts as no access.
    pub fn contains(&self, key: Key, now: Now) -> bool {
        self.shards.with(self.shards.number_of(&key), now, |it| it.find_live(key, now).is_some())
    }

    /// What happened to a key. It counts as no access, and changes no live item.
    pub fn explain(&self, key: Key, now: Now) -> Explanation {
        explain::explain(&self.shards, key, now)
    }

    /// What `explain` would say, had the key never been stored.
    pub fn explain_as_unknown(&self, key: Key, now: Now) -> Explanation {
        self.shards.with(self.shards.number_of(&key), now, |it| explain::unknown(it, key, now))
    }

    /// What a key has, to compare with another node. It counts as no access either.
    pub fn peek(&self, key: Key, now: Now) -> Peeked {
        peek::peek(&self.shards, key, now)
    }

    /// What gives keys their families, and the findings that are not to be reported.
    pub fn matcher_and_expected(&self, now: Now) -> (Arc<Matcher>, Arc<Expected>) {
        self.shards.with(0, now, |shard| (shard.sight().matcher(), shard.sight().expected()))
    }

    /// Every shard's groups of findings, each with the pattern of its keys' family.
    pub fn findings(&self, now: Now) -> Vec<FindingGroup> {
        let mut groups = Vec::new();
        self.shards
            .for_each(now, |shard| groups.extend_from_slice(shard.sight().findings().groups()));
        let (matcher, expected) = self.matcher_and_expected(now);
        // Those from before a reload may be expected by now.
        groups.retain(|group| !group.key().is_some_and(|key| expected.covers(group.finding, key)));
        for group in &mut groups {
            group.pattern = group.key().map_or("*".into(), |key| matcher.pattern_of(key));
        }
        groups
    }

    /// Whether `doctor.expected` covers this finding on this key or name.
    pub fn is_expected(&self, finding: Finding, subject: &[u8]) -> bool {
        self.shards.lock(0).sight().expected().covers(finding, subject)
    }

    /// What each family holds and has done. The first row is for the keys that have no family.
    pub fn families(&self, now: Now) -> Vec<FamilyStats> {
        family_stats(&self.shards, now)
    }

    /// The findings that hold for whole families.
    pub fn family_findings(&self) -> Vec<FamilyFinding> {
        self.optimizer.published().family_findings.clone()
    }

    /// For a rule about each of these patterns of findings, given one of its keys if any is known.
    pub fn scopes(&self, subjects: &[(&str, Option<&[u8]>)]) -> Vec<Scope> {
        self.optimizer.labelling().scopes(subjects)
    }

    /// Whether the cache is still filling.
    pub fn fullness(&self) -> Fullness {
        self.optimizer.published().fullness
    }

    /// The miss ratio that recent reads would have had under other limits, unless the estimate has failed.
    pub fn size_curve(&self) -> Option<SizeCurve> {
        self.optimizer.size_curve(self.memory_bytes())
    }

    /// The time that clients have lately spent loading what they missed.
    pub fn loading(&self) -> Loading {
        self.optimizer.loading()
    }

    /// What a rule's items hold, if it has a cap or a reserve.
    pub fn bytes_under(&self, rule: &Rule) -> Option<u64> {
        let name = rule.family_name().filter(|_| rule.limits_memory())?;
        let matcher = self.shards.lock(0).sight().matcher();
        Some(self.shards.coordinator().quotas().held(matcher.id_of(&name)?))
    }

    /// How many reads are waiting for a fill under a rule.
    pub fn waiting(&self, terms: &Terms, now: Now) -> usize {
        let count = |_| self.shards.each().map(|it| it.rules().waiting_under(terms.id, now)).sum();
        terms.rule.coalesce.map_or(0, count)
    }

    /// The patterns of the families whose reads have stopped waiting under a rule. The keys that
    /// have no family are `None`.
    pub fn not_waiting(&self, terms: &Terms, now: Now) -> Vec<Option<String>> {
        let matcher = self.shards.lock(0).sight().matcher();
        let families = matcher.families().map(|(id, family)| (id, Some(&family.pattern)));
        (families.chain([(FamilyId::OTHER, None)]))
            .filter(|&(id, _)| terms.has_stopped_waiting(id, now))
            .map(|(_, pattern)| pattern.cloned())
            .collect()
    }

    /// Memory that items and the index hold, free chunks included.
    pub fn allocated_bytes(&self) -> usize {
        self.shards.pool().pages_charged() * PAGE_BYTES
    }

    /// The sum over all shards. Sizes cost more to add up, so they come only if asked for.
    pub fn stats(&self, now: Now, with_sizes: bool) -> Stats {
        let mut total = Stats::new(with_sizes && self.config().track_sizes);
        self.shards.for_each(now, |shard| total.add_shard(shard, now));
        let published = self.optimizer.published();
        (total.compression.library, total.compression.attempts) =
            (published.library, published.compressions);
        total.add_findings(published.onsets);
        total
    }
}
