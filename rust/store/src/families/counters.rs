//! What is counted for each family.

use std::ops::AddAssign;

use memglass_families::{Family, FamilyId};
use memglass_journal::Reason;

use super::writers::MainWriters;

/// A family's traffic since it was learned, or since the last reset.
/// What a hit writes comes first, to share a cache line.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FamilyCounters {
    /// Reads that found an item, but for those that only read back a fill.
    pub hits: u64,
    /// The bytes of the values that the hits got.
    pub bytes_sent: u64,
    /// Stored values that were read, or otherwise used.
    pub writes_read: u64,
    /// Requests that needed an item, found it and read no value, such as `incr` and `touch`.
    pub other_uses: u64,
    /// Values stored, whether or not the key had one.
    pub writes: u64,
    /// Who stored most of them.
    pub writers: MainWriters,
    /// Reads that found none, by the number of the `Reason`.
    pub misses: [u64; Reason::ALL.len()],
    /// Items stored under a key that had none.
    pub inserts: u64,
    /// Those of them whose writer had just missed the key.
    pub fills: u64,
    /// Items evicted.
    pub evictions: u64,
    /// The sum of their times since they were written.
    pub evicted_age_ms: u64,
    /// Items that expired.
    pub expiries: u64,
    /// Items that were evicted or expired without having been used.
    pub left_unread: u64,
}

impl AddAssign<&Self> for FamilyCounters {
    fn add_assign(&mut self, other: &Self) {
        let Self {
            hits,
            other_uses,
            bytes_sent,
            writes,
            writes_read,
            writers,
            evicted_age_ms,
            misses,
            inserts,
            fills,
            evictions,
            expiries,
            left_unread,
        } = other;
        self.hits += hits;
        self.other_uses += other_uses;
        self.bytes_sent += bytes_sent;
        self.writes += writes;
        self.writes_read += writes_read;
        writers.iter().for_each(|(writer, writes)| self.writers.add(writer, writes));
        self.evicted_age_ms += evicted_age_ms;
        self.misses.iter_mut().zip(misses).for_each(|(total, count)| *total += count);
        self.inserts += inserts;
        self.fills += fills;
        self.evictions += evictions;
        self.expiries += expiries;
        self.left_unread += left_unread;
    }
}

/// One family, summed over all shards.
pub struct FamilyStats {
    /// Its number.
    pub id: FamilyId,
    /// `None` for the keys that belong to no family.
    pub family: Option<Family>,
    /// The items that it holds.
    pub items: u64,
    /// The memory that their headers, keys and values take.
    pub bytes: u64,
    /// Those of its items that are stored compressed.
    pub compressed_items: u64,
    /// How much more memory they would take otherwise.
    pub saved_bytes: u64,
    /// Its traffic.
    pub counters: FamilyCounters,
}
