//! The one place where an item's leaving is counted and told, whatever its cause.

use memglass_engine::{Cause, Leaving, Lines};
use memglass_journal::{Journal, Op, Origin, Outcome, Record};
use memglass_sight::Sight;

use super::counters::Counters;
use super::tokens::Tokens;
use crate::rules::Enforcer;

/// All of a shard but its table.
#[repr(C)]
pub(super) struct Observers {
    pub tokens: Tokens,
    /// `RuleSet::rule_reads`, in a cache line that a hit reads anyway.
    pub has_read_rules: bool,
    pub sight: Sight,
    pub journal: Journal,
    pub rules: Enforcer,
    pub counters: Counters,
}

impl Observers {
    #[inline(always)]
    pub fn on_leave(&mut self, leaving: Leaving) {
        self.counters.count_leaving(&leaving);
        self.sight.leaving(&leaving);
        let (op, outcome) = match leaving.cause {
            Cause::Evicted | Cause::OverCap => (Op::Evict, Outcome::Evicted),
            Cause::Expired => (Op::Expire, Outcome::Expired),
            // The request's event tells of these, and a flush is one event for all its items.
            Cause::Deleted | Cause::Superseded | Cause::Flushed => return,
        };
        let rule = self.rules.behind(&leaving);
        if self.journal.is_observed() {
            let mut record = Record::new(op, outcome, Origin::NOBODY, leaving.at.unix_us);
            record.set_previous(self.tokens.previous(leaving.item, leaving.at));
            rule.inspect(|&rule| record.set_rule(rule));
            self.publish(&mut record, leaving.item.key(), &[]);
        }
    }

    /// Under the lock that the change was made under, which keeps a key's events in order.
    #[inline(always)]
    pub fn publish(&mut self, record: &mut Record, key: &[u8], value: &[u8]) {
        self.journal.publish(record, key, value);
        // The ring has long left the cache, and unlocking waits for every store to land. This covers
        // two events, since a write that evicts has two.
        Lines { start: self.journal.history().next_address(), count: 5 }.prefetch();
    }
}
