//! The read gate's side of `readers`, `coalesce` and `refresh_early`. No read comes here unless a
//! rule has one of them.

use memglass_engine::{Handle, Key};
use memglass_journal::{Action, Op, Outcome, RuleAction, RuleId};
use memglass_sight::{Call, Reading, Stamp};

use super::hook::Observers;
use super::state::Shard;
use crate::rules::Course;

impl Shard {
    /// The rule by which the key is absent to this client. Such a read uses no item and begins no load.
    #[inline(never)]
    pub(super) fn rule_hiding(&mut self, key: Key, call: &mut Call) -> Option<RuleId> {
        let terms = self.rules().in_force().excluding(call.writer(), key.bytes)?;
        let (action, is_enforced) = (terms.acts(Action::HideKey), terms.is_enforced());
        let found = self.find_live(key, call.now);
        let outcome = if found.is_none() || is_enforced { Outcome::Miss } else { Outcome::Hit };
        self.tell(key, found, outcome, action, call);
        if is_enforced {
            // A reload may have brought the rule during a wait.
            self.observers.rules.cancel_wait(key, call);
        }
        is_enforced.then_some(action.rule)
    }

    /// For a read that has found `head`, and that is `refreshable` if it wants only the value. True
    /// if it is to miss all the same, so that its client loads the value again.
    #[inline(never)]
    pub(super) fn rule_on_hit(
        &mut self,
        key: Key,
        head: Handle,
        refreshable: Option<Reading>,
        call: &mut Call,
    ) -> bool {
        if let Some(action) = self.observers.rules.end_wait(key, call) {
            self.tell(key, Some(head), Outcome::Hit, action, call);
            return false;
        }
        let (item, Observers { sight, journal, rules, .. }) =
            (self.table.item(head), &mut self.observers);
        // The deadline is at hand, and finding the rule takes longer.
        let Some(reading) = refreshable.filter(|_| sight.is_due(key, item, call.now)) else {
            return false;
        };
        let Some(terms) = rules.in_force().of(key.bytes) else { return false };
        if !(terms.rule.refresh_early && terms.admits(call.writer())) || call.client.is_read_only()
        {
            return false;
        }
        let (action, is_enforced) = (terms.acts(Action::RefreshEarly), terms.is_enforced());
        if is_enforced {
            sight.refresh(key, reading, Stamp::latest(journal), call);
        } else {
            sight.rehearse_refresh(key, item.header().family(), call);
        }
        self.tell(
            key,
            Some(head),
            if is_enforced { Outcome::Miss } else { Outcome::Hit },
            action,
            call,
        );
        is_enforced
    }

    /// For a read that has found nothing.
    #[inline(never)]
    pub(super) fn rule_on_miss(&mut self, key: Key, call: &mut Call) -> Course {
        let Observers { sight, rules, .. } = &mut self.observers;
        let (course, action) = rules.on_miss(key, sight, call);
        action.inspect(|&action| self.tell(key, None, Outcome::Miss, action, call));
        course
    }

    /// Whether one reader was told that the key is absent, so that an `add` must take it for that.
    #[inline]
    pub fn is_refreshing(&self, key: Key, call: &Call) -> bool {
        self.observers.has_read_rules && self.observers.sight.is_refreshing(key, call.now)
    }

    /// Subscribers hear only of changes, so this is for `explain` alone.
    fn tell(
        &mut self,
        key: Key,
        found: Option<Handle>,
        outcome: Outcome,
        action: RuleAction,
        call: &Call,
    ) {
        let Observers { tokens, journal, rules, .. } = &mut self.observers;
        rules.count(action);
        let mut record = call.record(Op::Get);
        record.outcome = outcome;
        record.set_rule(action);
        match found {
            Some(head) => record.set_item(tokens.facts(self.table.item(head), call.now)),
            None => record.set_reason(self.table.why_absent(key)),
        }
        journal.keep(&mut record, key.bytes, &[]);
    }
}
