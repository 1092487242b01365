//! Learning families from the shards' samples, and bringing items' labels up to date.

use std::sync::Arc;

use memglass_families::{FamilyId, Learner, Matcher, Scope};
use memglass_journal::Pattern;

use crate::eviction::Model;
use crate::families::{FamilyCounters, FamilyStats};
use crate::rules::{RuleSet, Terms};
use crate::scan::Walk;
use crate::shard::Shard;
use crate::shards::Shards;
use crate::table::Handle;
use crate::time::Now;

/// On average there is a round of learning this often, at most.
const MS_PER_ROUND: u64 = 100;
/// After a quiet time, so many rounds can come at once, so that new keys get a family quickly.
const BURST_ROUNDS: u64 = 50;

pub struct Labelling {
    learner: Learner,
    model: Option<Arc<Model>>,
    /// Those about memory have families, whose quotas go by id.
    rules: Arc<RuleSet>,
    /// The time that the rounds so far have used up.
    spent_until_ms: u64,
    /// While items are being relabelled: how far that is, and the matcher that their labels are
    /// from. It follows the index, since an item keeps its label when it moves to another page.
    relabelling: Option<(Walk, Arc<Matcher>)>,
    /// Families that have gone, until the compressor has heard of it.
    pub retired: Vec<FamilyId>,
}

impl Labelling {
    pub fn new(learner: Learner, model: Option<Arc<Model>>) -> Self {
        Self {
            learner,
            model,
            rules: Arc::default(),
            spent_until_ms: 0,
            relabelling: None,
            retired: Vec::new(),
        }
    }

    pub fn matcher(&self) -> Arc<Matcher> {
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
            shards.market.quotas.set_limits(FamilyId::from_index(index), cap, reserve);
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
        for _ in 0..items.div_ceil(shards.len() * Walk::ITEMS_PER_STEP) {
            if self.relabelling.is_none() {
                self.learn(shards);
            }
            if !self.relabel(shards) {
                break;
            }
        }
    }

    /// The scope for each pattern, with one of its keys.
    pub fn scopes(&mut self, shards: &Shards, subjects: &[(&str, Option<&[u8]>)]) -> Vec<Scope> {
        self.gather_stateful_keys(shards);
        subjects.iter().map(|&(pattern, key)| self.learner.scope(pattern, key)).collect()
    }

    fn gather_stateful_keys(&mut self, shards: &Shards) {
        let mut keys = Vec::new();
        shards.each().for_each(|mut shard| shard.classifier.take_stateful_keys(&mut keys));
        keys.iter().for_each(|key| self.learner.observe_state(key));
    }

    fn learn(&mut self, shards: &Shards) {
        self.gather_stateful_keys(shards);
        let (mut keys, mut items) = (Vec::new(), [0; FamilyId::COUNT]);
        for mut shard in shards.each() {
            shard.classifier.take_sample(&mut keys);
            let held = shard.table.inventory().by_family.iter();
            items.iter_mut().zip(held).for_each(|(total, held)| *total += held.items);
        }
        keys.iter().for_each(|key| self.learner.observe(key));
        let before = self.learner.matcher();
        let Some(matcher) = self.learner.publish(|family| items[family.index()]) else { return };
        for &family in matcher.new_ids() {
            self.model.iter().for_each(|model| model.forget(family));
        }
        self.set_quotas(shards);
        let rules = self.rules_by_family();
        for mut shard in shards.each() {
            shard.classifier.matcher = matcher.clone();
            for &id in matcher.new_ids() {
                shard.table.keep_quota(id, rules[id.index()].is_some());
                *shard.counters.family(id) = FamilyCounters::default();
            }
        }
        self.retired
            .extend(before.families().map(|(id, _)| id).filter(|&id| matcher.family(id).is_none()));
        let before = self.relabelling.take().map_or(before, |(_, earlier)| earlier);
        self.relabelling = Some((Walk::over(shards), before));
    }

    /// Relabels a few items of each shard. False if all labels were up to date.
    fn relabel(&mut self, shards: &Shards) -> bool {
        let Some((walk, before)) = &mut self.relabelling else { return false };
        if !walk.step(shards, relabel) {
            hand_down_counters(shards, before, &self.learner.matcher());
            self.relabelling = None;
        }
        true
    }
}

fn relabel(Shard { table, classifier, counters, .. }: &mut Shard, head: Handle) {
    let item = table.item(head);
    let family = classifier.classify(item.key());
    if family != item.header.family() {
        counters.move_write(item, family);
        table.relabel(head, family);
    }
}

/// A family that has given way to a wider one leaves its counts to that one.
fn hand_down_counters(shards: &Shards, before: &Matcher, after: &Matcher) {
    for (id, family) in before.families().filter(|(id, _)| after.family(*id).is_none()) {
        let heir = after.classify(family.pattern.as_bytes());
        for mut shard in shards.each() {
            let counters = std::mem::take(shard.counters.family(id));
            *shard.counters.family(heir) += &counters;
        }
    }
}

/// Every family of `matcher`, after a row for all other keys.
pub fn family_stats(shards: &Shards, matcher: &Matcher, now: Now) -> Vec<FamilyStats> {
    let ids = || (0..FamilyId::COUNT).map(FamilyId::from_index);
    let new_row = |id| FamilyStats {
        id,
        family: matcher.family(id).cloned(),
        items: 0,
        bytes: 0,
        compressed_items: 0,
        saved_bytes: 0,
        counters: FamilyCounters::default(),
    };
    let mut rows: Vec<_> = ids().map(new_row).collect();
    shards.for_each(now, |shard| {
        for id in ids() {
            // Items keep the label of a family that has gone until they are relabelled.
            let row = &mut rows[matcher.family(id).map_or(FamilyId::OTHER, |_| id).index()];
            let held = shard.table.inventory().by_family[id.index()];
            row.items += held.items;
            row.bytes += held.bytes;
            row.compressed_items += held.compressed_items;
            row.saved_bytes += held.saved_bytes;
            row.counters += shard.counters.family(id);
        }
    });
    rows.retain(|row| row.family.is_some() || row.id == FamilyId::OTHER);
    rows
}
