//! Places in one shard's order of events. Unlike times, they never tie.

use memglass_journal::Journal;

/// The low bits of one of the numbers that a shard gives to events and CAS tokens.
#[derive(Clone, Copy, Default)]
pub struct Stamp(u32);

impl Stamp {
    #[inline]
    pub fn of(number: u64) -> Self {
        Self((number / Journal::MAX_SHARDS as u64) as u32)
    }

    /// The place of the shard's latest event.
    #[inline]
    pub fn latest(journal: &Journal) -> Self {
        Self::of(journal.last_number())
    }
}

/// The events between a read and a write. Stamps wrap, so they are only compared with both ends.
#[derive(Clone, Copy)]
pub struct Span {
    pub after: Stamp,
    pub through: Stamp,
}

impl Span {
    pub fn contains(self, stamp: Stamp) -> bool {
        self.through.0.wrapping_sub(stamp.0) < self.through.0.wrapping_sub(self.after.0)
    }
}

/// What stands for a key in these tables. It is never 0, which marks an empty place.
#[inline]
pub fn fingerprint(hash: u64) -> u32 {
    (hash as u32).max(1)
}
