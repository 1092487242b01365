//! The mistakes that show only when a request comes again and again. Each has a small memory of its
//! own, which ordinary writes do not touch.

mod expired_runs;
mod format_flips;
mod held_locks;

use std::sync::Arc;

use memglass_journal::{Finding, Op, Record};

pub use self::expired_runs::ExpiredRuns;
use self::format_flips::FormatFlips;
use self::held_locks::HeldLocks;
use crate::attempt::{Attempt, Intent};
use crate::client::Call;
use crate::families::Classifier;
use crate::races;

/// One shard's side of them.
pub struct Habits {
    pub expired_runs: Arc<ExpiredRuns>,
    locks: HeldLocks,
    formats: FormatFlips,
}

impl Habits {
    pub fn new(expired_runs: Arc<ExpiredRuns>) -> Self {
        Self { expired_runs, locks: HeldLocks::default(), formats: FormatFlips::default() }
    }

    /// Before a change is carried out. Adds to `record` the mistakes that it completes.
    #[inline]
    pub fn examine(
        &mut self,
        attempt: &Attempt,
        is_fill: bool,
        classifier: &mut Classifier,
        record: &mut Record,
        call: &mut Call,
    ) {
        let &Attempt { key, op, old, sent, intent, .. } = attempt;
        if op == Op::Add || self.locks.any() {
            record.add_finding_if(Finding::StuckLock, self.locks.note(attempt, is_fill, call));
        }
        let (Some(sent), Intent::Store(deadline)) = (sent, intent) else { return };
        match old {
            // Over a live item, that is a way to delete it. An empty value probes for the key.
            None if deadline.has_passed(call.now) && sent.size > 0 => {
                let is_habit = self.expired_runs.extend(classifier.classify(key.bytes));
                record.add_finding_if(Finding::ExpiredOnArrival, is_habit);
            }
            Some(old) if old.flags() != sent.flags && !matches!(op, Op::Append | Op::Prepend) => {
                let flips = races::is_real(old)
                    && self.formats.note(classifier.group_of(key.bytes), old.flags(), sent);
                record.add_finding_if(Finding::FlagsChanged, flips);
            }
            _ => {}
        }
    }
}
