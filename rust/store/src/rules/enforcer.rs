//! One shard's side of the rules: it applies them, and counts what they do.

use std::sync::Arc;

use memglass_engine::{Cause, Deadline, Item, Leaving, Now};
use memglass_eviction::Quotas;
use memglass_journal::{Action, RuleAction};
use memglass_sight::{Attempt, Call, Verdict};

use super::counts::ActionCounts;
use super::ruling::{self, Ruling};
use super::set::RuleSet;
use crate::change::Plan;

/// The workers' clocks, by which a deadline and a time of writing were set, agree to within this.
const CLOCK_SKEW_MS: u64 = 100;

pub struct Enforcer {
    rules: Arc<RuleSet>,
    quotas: Arc<Quotas>,
    counts: ActionCounts,
}

impl Enforcer {
    pub fn new(quotas: Arc<Quotas>) -> Self {
        Self { rules: Arc::default(), quotas, counts: ActionCounts::default() }
    }

    pub fn in_force(&self) -> &Arc<RuleSet> {
        &self.rules
    }

    pub fn set(&mut self, rules: Arc<RuleSet>) {
        self.rules = rules;
    }

    pub fn counts(&self) -> &ActionCounts {
        &self.counts
    }

    pub fn reset_counts(&mut self) {
        self.counts = ActionCounts::default();
    }

    pub fn limits_age_of(&self, key: &[u8]) -> bool {
        self.rules.of(key).is_some_and(|terms| terms.rule.max_age.is_some())
    }

    /// Before a change is carried out.
    #[inline(always)]
    pub fn apply(
        &self,
        attempt: &Attempt,
        plan: &mut Plan,
        verdict: &Verdict,
        call: &Call,
    ) -> Ruling {
        let terms = self.rules.of(attempt.key.bytes);
        terms.map_or(Ruling::NONE, |terms| ruling::apply(terms, attempt, plan, verdict, call))
    }

    /// Afterwards. Counts and returns what the rule has done, or would have.
    #[inline(always)]
    pub fn conclude(&mut self, ruling: &Ruling, stored: Option<Item>) -> Option<RuleAction> {
        let action = ruling
            .action
            .or_else(|| self.cap_passed_by(stored.filter(|_| self.rules.reports_caps())?))?;
        self.counts.count(action);
        Some(action)
    }

    /// The rule in report mode whose `max_memory` this item has taken its family over.
    fn cap_passed_by(&self, item: Item) -> Option<RuleAction> {
        let terms = self.rules.of(item.key()).filter(|terms| !terms.is_enforced())?;
        (self.quotas.held(item.header().family()) > terms.cap_bytes?)
            .then(|| terms.acts(Action::EvictOverCap))
    }

    /// The rule that has made an item leave, or in report mode would have kept it.
    #[inline(always)]
    pub fn behind(&mut self, leaving: &Leaving) -> Option<RuleAction> {
        (leaving.cause == Cause::OverCap || self.rules.explains_departures())
            .then(|| self.explain(leaving))?
    }

    fn explain(&mut self, &Leaving { item, cause, .. }: &Leaving) -> Option<RuleAction> {
        let (terms, header) = (self.rules.of(item.key())?, item.header());
        let action = match cause {
            Cause::OverCap => Action::EvictOverCap,
            Cause::Evicted
                if !terms.is_enforced()
                    && self.quotas.held(header.family()) < terms.reserve_bytes? =>
            {
                Action::KeepReserved
            }
            Cause::Expired if terms.is_enforced() => {
                // It was counted when its TTL was cut.
                let limit = terms.age_limit(header.written_ms().saturating_sub(CLOCK_SKEW_MS));
                return (item.deadline() >= limit).then(|| terms.acts(Action::CutTtl));
            }
            _ => return None,
        };
        self.counts.count(terms.acts(action));
        Some(terms.acts(action))
    }

    /// A new deadline for a live item whose TTL is longer than `max_age` allows.
    pub fn cut_ttl(&mut self, item: Item, now: Now) -> Option<Deadline> {
        let terms = self.rules.of(item.key()).filter(|terms| terms.is_enforced())?;
        let limit = terms.age_limit(item.header().written_ms());
        (item.deadline() > limit && !item.deadline().has_passed(now)).then(|| {
            self.counts.count(terms.acts(Action::CutTtl));
            limit
        })
    }
}
