//! Which events a subscriber wants.

use crate::event::Record;
use crate::names::{Op, Outcome};
use crate::pattern::Pattern;

/// An event must pass all three lists. An empty list lets everything through.
#[derive(Clone, Default)]
pub struct Filter {
    /// A flush has no key, and passes whatever these are.
    pub keys: Vec<Pattern>,
    /// The operations wanted.
    pub ops: Vec<Op>,
    /// The outcomes wanted.
    pub outcomes: Vec<Outcome>,
}

impl Filter {
    pub(crate) fn passes(&self, record: &Record, key: &[u8]) -> bool {
        (self.ops.is_empty() || self.ops.contains(&record.op))
            && (self.outcomes.is_empty() || self.outcomes.contains(&record.outcome))
            && (record.op == Op::FlushAll || Pattern::any_or_none(&self.keys, key))
    }
}
