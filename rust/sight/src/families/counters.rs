//! What is counted for each family.

use std::ops::AddAssign;

use memglass_engine::{FlashHolding, Holding, Item, Now};
use memglass_families::{Family, FamilyId};
use memglass_journal::Reason;

use super::writers::MainWriters;
use crate::fills::FillTimes;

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
    /// Writes that answered a miss, whether or not another had answered first.
    pub fills: u64,
    /// The sum of their times since the miss.
    pub fill_ms: u64,
    /// The latest of those times.
    pub fill_times: FillTimes,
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
            fills,
            fill_ms,
            fill_times,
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
        self.fills += fills;
        self.fill_ms += fill_ms;
        self.fill_times += fill_times;
        self.evictions += evictions;
        self.expiries += expiries;
        self.left_unread += left_unread;
    }
}

/// One shard's counters.
pub struct CountersByFamily(Box<[FamilyCounters; FamilyId::COUNT]>);

impl Default for CountersByFamily {
    fn default() -> Self {
        Self(Box::new([FamilyCounters::default(); _]))
    }
}

impl CountersByFamily {
    pub const BYTES: usize = FamilyId::COUNT * size_of::<FamilyCounters>();

    #[inline(always)]
    pub fn of(&mut self, family: FamilyId) -> &mut FamilyCounters {
        &mut self.0[family.index()]
    }

    /// Counts the item that a write has stored.
    #[inline(always)]
    pub fn count_write(&mut self, item: Item) {
        let family = self.of(item.header().family());
        family.writes += 1;
        family.writers.add(item.header().writer(), 1);
    }

    /// Moves an item's write to the family that it is about to join. Otherwise a family that was
    /// written in one burst, before it was learned, would show no writer and no unread share.
    pub fn move_write(&mut self, item: Item, to: FamilyId) {
        let from = self.of(item.header().family());
        let has_nameless_writes = from.writes > from.writers.iter().map(|(_, writes)| writes).sum();
        // A write from before a reset is in no count.
        if !(from.writers.remove_one(item.header().writer()) || has_nameless_writes) {
            return;
        }
        let read = u64::from(item.header().was_used()).min(from.writes_read);
        from.writes -= 1;
        from.writes_read -= read;
        let to = self.of(to);
        to.writes += 1;
        to.writes_read += read;
        to.writers.add(item.header().writer(), 1);
    }

    #[inline]
    pub fn count_fill(&mut self, family: FamilyId, took_ms: u32) {
        let family = self.of(family);
        family.fills += 1;
        family.fill_ms += u64::from(took_ms);
        family.fill_times.note(took_ms);
    }

    pub fn count_expiry(&mut self, item: Item) {
        self.count_departure(item).expiries += 1;
    }

    #[inline(always)]
    pub fn count_eviction(&mut self, item: Item, now: Now) {
        let family = self.count_departure(item);
        family.evictions += 1;
        family.evicted_age_ms += now.ms.saturating_sub(item.header().written_ms());
    }

    #[inline(always)]
    fn count_departure(&mut self, item: Item) -> &mut FamilyCounters {
        let family = self.of(item.header().family());
        family.left_unread += u64::from(!item.header().was_used());
        family
    }
}

/// One family, summed over all shards.
pub struct FamilyStats {
    /// Its number.
    pub id: FamilyId,
    /// `None` for the keys that belong to no family.
    pub family: Option<Family>,
    pub held: Holding,
    /// Those of its items that are on flash.
    pub on_flash: FlashHolding,
    /// Its traffic.
    pub counters: FamilyCounters,
}
