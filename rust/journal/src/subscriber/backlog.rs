//! The older part of a subscriber's queue, which lies in the spill file.

use std::collections::VecDeque;
use std::mem::take;

use super::batch::Batch;
use super::spill_file::Extent;

/// A batch whose events are in the file.
pub(super) struct Spilled {
    pub missed: u64,
    pub count: u64,
    pub extent: Extent,
}

#[derive(Default)]
pub(super) struct Backlog {
    batches: VecDeque<Spilled>,
    /// Lost after the newest of these, and before whatever is still in memory.
    gap: u64,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn push(&mut self, batch: &Batch, extent: Extent) {
        let missed = take(&mut self.gap) + batch.missed;
        self.batches.push_back(Spilled { missed, count: batch.count, extent });
    }

    pub fn pop_oldest(&mut self) -> Option<Spilled> {
        self.batches.pop_front()
    }

    /// Turns the newest batch into a gap.
    pub fn drop_newest(&mut self) -> Option<Spilled> {
        self.batches.pop_back().inspect(|newest| self.gap += newest.missed + newest.count)
    }

    /// Once no batch is left, the gap belongs to what comes next.
    pub fn take_gap(&mut self) -> u64 {
        take(&mut self.gap)
    }
}
