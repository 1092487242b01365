//! One shard's side of the rules: it applies them, and counts what they do.

use std::sync::Arc;

use memglass_engine::{Cause, Deadline, Item, Key, Leaving, Now};
use memglass_eviction::Quotas;
use memglass_journal::{Action, Outcome, RuleAction, RuleId};
use memglass_sight::{Attempt, Call, Sight, Verdict};

use super::coalescing::Course;
use super::counts::ActionCounts;
use super::ruling::{self, Ruling};
use super::set::RuleSet;
use super::waiters::Waiters;
use crate::change::Plan;

/// The workers' clocks, by which a deadline and a time of writing were set, agree to within this.
const CLOCK_SKEW_MS: u64 = 100;

pub struct Enforcer {
    rules: Arc<RuleSet>,
    quotas: Arc<Quotas>,
    counts: ActionCounts,
    waiters: Waiters,
}

impl Enforcer {
    pub fn new(quotas: Arc<Quotas>) -> Self {
        let (rules, counts, waiters) = Default::default();
        Self { rules, quotas, counts, waiters }
    }

    pub fn in_force(&self) -> &Arc<RuleSet> {
        &self.rules
    }

    pub fn set(&mut self, rules: Arc<RuleSet>) {
        self.rules = rules;
        self.wake_all();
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
        sight: &Sight,
        call: &Call,
    ) -> Ruling {
        if call.client.is_read_only() && !plan.is_faulty() {
            *plan = Plan::Refuse(Outcome::Forbidden);
            return Ruling::NONE;
        }
        let terms = self.rules.of(attempt.key.bytes);
        terms
            .map_or(Ruling::NONE, |terms| ruling::apply(terms, attempt, plan, verdict, sight, call))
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

    pub fn count(&mut self, action: RuleAction) {
        self.counts.count(action);
    }

    /// Whether a read of an absent key waits, and what its rule has done.
    pub fn on_miss(
        &mut self,
        key: Key,
        sight: &Sight,
        call: &mut Call,
    ) -> (Course, Option<RuleAction>) {
        let Some((terms, coalescing)) = self.rules.coalescing_of(key.bytes) else {
            return (Course::Miss, None);
        };
        let (course, action) =
            coalescing.on_miss(key, &mut self.waiters, &self.rules.leases, sight, call);
        (course, action.map(|action| terms.acts(action)))
    }

    /// A read has found its key. If it had been waiting for that, its rule has acted.
    #[inline]
    pub fn end_wait(&mut self, key: Key, call: &mut Call) -> Option<RuleAction> {
        let wait = call.client.patience().wait.take().filter(|wait| wait.hash == key.hash())?;
        self.waiters.remove(wait.hash, call.client.connection());
        let (terms, coalescing) = self.rules.coalescing_of(key.bytes)?;
        Some(terms.acts(coalescing.end(wait, false, call.now)))
    }

    /// A read gets no more of this key, whatever it has been waiting for.
    pub fn cancel_wait(&mut self, key: Key, call: &mut Call) {
        if call.client.patience().wait.take().is_some() {
            self.waiters.remove(key.hash(), call.client.connection());
        }
    }

    /// Whatever a change has done, those who wait for its key look again.
    #[inline(never)]
    pub fn after_change(&mut self, key: Key, is_fill: bool, call: &Call) {
        self.waiters.wake(key.hash());
        if is_fill && self.rules.coalescing_of(key.bytes).is_some() {
            self.rules.leases.note_fill(key.hash(), call.client);
        }
    }

    pub fn waiting_under(&self, rule: RuleId, now: Now) -> usize {
        self.waiters.count_under(rule, now)
    }

    pub fn wake_all(&mut self) {
        self.waiters.wake_all();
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
