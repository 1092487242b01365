//! The unit in which events are queued, spilled and delivered.

use crate::event::Event;

/// About 500 events, which is enough to spread the cost of a call into Python or a disk write.
pub(super) const BATCH_BYTES: usize = 64 << 10;

/// Consecutive events, and the gap before them. Either can be empty.
#[derive(Default)]
pub struct Batch {
    /// Events lost just before these.
    pub missed: u64,
    /// How many events `encoded` holds.
    pub count: u64,
    /// The events, end to end.
    pub encoded: Vec<u8>,
}

impl Batch {
    /// A gap that no event follows yet.
    pub(super) fn gap(missed: u64) -> Self {
        Self { missed, ..Self::default() }
    }

    /// The events, oldest first.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        Event::all(&self.encoded)
    }
}
