//! Learning families from the shards' samples, and bringing items' labels up to date.

use std::collections::BTreeSet;
use std::sync::Arc;

use memglass_engine::Now;
use memglass_eviction::Model;
use memglass_families::{FamilyId, Learner, Matcher, Scope};
use memglass_journal::Pattern;
use memglass_sight::FamilyCounters;

use super::fuse::Fuse;
use crate::rules::{RuleSet, Terms};
use crate::scan::Walk;
use crate::shard::Shard;
use crate::shards::Shards;

/// On average there is a round of learning this often, at most.
const MS_PER_ROUND: u64 = 100;
/// After a quiet time, so many rounds can come at once, so that new keys get a family quickly.
const BURST_ROUNDS: u64 = 50;

pub struct Labelling {
    learner: Learner,
    fuse: Fuse,
    model: Option<Arc<Model>>,
    /// Those about memory have families, whose quotas go by id.
    rules: Arc<RuleSet>,
    /// The time that the rounds so far have used up.
    spent_until_ms: u64,
    /// While items are being relabelled: how far that is, and the matcher that their labels are
    /// from. It follows the index, since an item keeps its label when it moves to another page.
    relabelling: Option<(Walk, Arc<Matcher>)>,
    /// Families that have gone, until the compressor has heard of it.
    retired: BTreeSet<FamilyId>,
}

impl Labelling {
    pub fn new(learner: Learner, fuse: Fuse, model: Option<Arc<Model>>) -> Self {
        Self {
            learner,
            fuse,
            model,
            rules: Arc::default(),
            spent_until_ms: 0,
            relabelling: None,
            retired: BTreeSet::new(),
        }
    }

    fn matcher(&self) -> Arc<Matcher> {
        self.learner.matcher()
    }

    /// Replaces the named families, for new items at once.
    pub fn set_named(&mut self, shards: &Shards, named: Vec<(String, Vec<Pattern>)>) {
        self.learner.set_named(named);
        self.learn(shards);
    }

    /// Gives the rules about memory their families and quotas, for new items at once.
    pub fn set_rules(&mut self, shards: &Shards, rules: Arc<RuleSet>) {
        self.learner.set_claims(rules.claims());
        self.rules = rules;
        self.learn(shards);
        self.set_quotas(shards);
    }

    fn set_quotas(&self, shards: &Shards) {
        let by_family = self.rules_by_family();
        for (index, terms) in by_family.into_iter().enumerate() {
            let terms = terms.filter(|terms| terms.is_enforced());
            let (cap, reserve) = terms.map_or((None, None), |it| (it.cap_bytes, it.reserve_bytes));
            shards.coordinator().quotas().set_limits(FamilyId::from_index(index), cap, reserve);
        }
    }

    fn rules_by_family(&self) -> [Option<&Terms>; FamilyId::COUNT] {
        let (matcher, mut by_family) = (self.matcher(), [None; _]);
        for terms in self.rules.all() {
            if let Some(id) = terms.rule.family_name().and_then(|name| matcher.id_of(&name)) {
                by_family[id.index()] = Some(terms);
            }
        }
        by_family
    }

    /// Does a little of the work that is due. False if there was none.
    pub fn step(&mut self, shards: &Shards, now: Now) -> bool {
        if self.relabelling.is_none() && self.spent_until_ms <= now.ms {
            self.spent_until_ms =
                self.spent_until_ms.max(now.ms - BURST_ROUNDS * MS_PER_ROUND) + MS_PER_ROUND;
            self.learn(shards);
        }
        self.relabel(shards)
    }

    /// Learns from the latest keys and relabels about so many items, whether or not it is time.
    pub fn catch_up(&mut self, shards: &Shards, items: usize) {
        self.learn_stateful_keys(shards);
        for _ in 0..items.div_ceil(shards.len() * Walk::ITEMS_PER_STEP) {
            if self.relabelling.is_none() {
                self.learn(shards);
            }
            if !self.relabel(shards) {
                break;
            }
        }
    }

    /// The scope for each pattern, with one of its keys. Without learning, no rule is safe to offer.
    pub fn scopes(&self, subjects: &[(&str, Option<&[u8]>)]) -> Vec<Scope> {
        let scope =
            |&(pattern, key): &(&str, _)| self.fuse.run(|| self.learner.scope(pattern, key));
        subjects.iter().map(|subject| scope(subject).unwrap_or_default()).collect()
    }

    /// The families with a key that was used as if the cache had the only copy of its value.
    pub fn stateful_families(&self) -> BTreeSet<FamilyId> {
        self.fuse.run(|| self.learner.stateful_families().collect()).unwrap_or_default()
    }

    /// The families that have gone since the last call.
    pub fn take_retired(&mut self) -> BTreeSet<FamilyId> {
        std::mem::take(&mut self.retired)
    }

    fn learn_stateful_keys(&mut self, shards: &Shards) {
        let mut keys = Vec::new();
        shards
            .each()
            .for_each(|mut shard| shard.sight_mut().classifier().take_stateful_keys(&mut keys));
        self.fuse.run(|| keys.iter().for_each(|key| self.learner.observe_state(key)));
    }

    fn learn(&mut self, shards: &Shards) {
        self.learn_stateful_keys(shards);
        let (mut keys, mut items) = (Vec::new(), [0; FamilyId::COUNT]);
        for mut shard in shards.each() {
            shard.sight_mut().classifier().take_sample(&mut keys);
            for (index, total) in items.iter_mut().enumerate() {
                *total += shard.table().inventory().of_family(FamilyId::from_index(index)).items;
            }
        }
        let (before, held) = (self.learner.matcher(), |family: FamilyId| items[family.index()]);
        let learned = self.fuse.run(|| {
            keys.iter().for_each(|key| self.learner.observe(key));
            self.learner.publish(held)
        });
        // Rules and names need their families, even if no more can be learned.
        let Some(matcher) = learned.unwrap_or_else(|| {
            self.learner.stop_revising();
            self.learner.publish(held)
        }) else {
            return;
        };
        for &family in matcher.new_ids() {
            self.model.iter().for_each(|model| model.forget(family));
        }
        self.set_quotas(shards);
        let rules = self.rules_by_family();
        for mut shard in shards.each() {
            shard.sight_mut().classifier().set_matcher(matcher.clone());
            for &id in matcher.new_ids() {
                shard.table_mut().keep_quota(id, rules[id.index()].is_some());
                *shard.sight_mut().counters_of(id) = FamilyCounters::default();
            }
        }
        let gone = before.families().map(|(id, _)| id).filter(|&id| matcher.family(id).is_none());
        self.retired.extend(gone);
        let before = self.relabelling.take().map_or(before, |(_, earlier)| earlier);
        self.relabelling = Some((Walk::over(shards), before));
    }

    /// Relabels a few items of each shard. False if all labels were up to date.
    fn relabel(&mut self, shards: &Shards) -> bool {
        let Some((walk, before)) = &mut self.relabelling else { return false };
        if !walk.step(shards, Shard::relabel) {
            hand_down_counters(shards, before, &self.learner.matcher());
            self.relabelling = None;
        }
        true
    }
}

/// A family that has given way to a wider one leaves its counts to that one.
fn hand_down_counters(shards: &Shards, before: &Matcher, after: &Matcher) {
    for (id, family) in before.families().filter(|(id, _)| after.family(*id).is_none()) {
        let heir = after.classify(family.pattern.as_bytes());
        for mut shard in shards.each() {
            let counters = std::mem::take(shard.sight_mut().counters_of(id));
            *shard.sight_mut().counters_of(heir) += &counters;
        }
    }
}
