//! The figures of the whole store.

use std::collections::BTreeMap;

use memglass_engine::{CLASS_COUNT, Class, FlashHolding, LibraryStats, Now, Stub, Table};
use memglass_journal::{Finding, Reason};

use crate::rules::ActionCounts;
use crate::shard::{ClassStats, Shard};
use crate::shards::Shards;

/// What compression saves and costs.
#[derive(Clone, Copy, Default)]
pub struct CompressionStats {
    /// Items that are stored compressed.
    pub items: u64,
    /// How much more memory they would take otherwise.
    pub saved_bytes: u64,
    /// Values that compressing was tried on.
    pub attempts: u64,
    /// Reads that had to decompress their value.
    pub decompressions: u64,
    /// The dictionaries.
    pub library: LibraryStats,
}

/// What the shards know of flash.
#[derive(Clone, Copy, Default)]
pub struct FlashStats {
    /// The items that are on it.
    pub held: FlashHolding,
    /// Reads that it has answered.
    pub hits: u64,
    /// Values that have returned to memory.
    pub returns: u64,
}

/// What lives in each region of flash.
pub(crate) fn held_by_region(shards: &Shards) -> Vec<FlashHolding> {
    let mut totals = vec![FlashHolding::default(); Stub::MAX_REGIONS];
    for shard in shards.each() {
        totals.iter_mut().zip(shard.table().stubs().by_region()).for_each(|(sum, &it)| *sum += it);
    }
    totals
}

/// The figures of the whole store.
pub struct Stats {
    /// By the index of a class.
    pub classes: [ClassStats; CLASS_COUNT],
    /// Items ever stored.
    pub total_items: u64,
    /// Writes that needed a live key and found none, by the number of a `Reason`.
    pub failed_writes: [u64; Reason::ALL.len()],
    /// Events, by the number of a `Finding` that they show.
    pub findings: [u64; Finding::ALL.len()],
    /// The time from each miss to the write that answered it, summed.
    pub fill_ms: u64,
    /// What compression saves and costs.
    pub compression: CompressionStats,
    /// What is on flash.
    pub flash: FlashStats,
    /// What rules have done, or would have.
    pub actions: ActionCounts,
    /// The memory that the index takes.
    pub index_bytes: u64,
    /// The memory that the history takes.
    pub history_bytes: u64,
    /// How long the idlest of a sample of items has been idle.
    pub oldest_idle_seconds: u32,
    /// Items by size, if sizes are tracked and were asked for.
    pub sizes: Option<BTreeMap<usize, u64>>,
}

impl Stats {
    pub(crate) fn new(with_sizes: bool) -> Self {
        Self {
            classes: [ClassStats::default(); _],
            total_items: 0,
            failed_writes: [0; _],
            findings: [0; _],
            fill_ms: 0,
            compression: CompressionStats::default(),
            flash: FlashStats::default(),
            actions: ActionCounts::default(),
            index_bytes: 0,
            history_bytes: 0,
            oldest_idle_seconds: 0,
            sizes: with_sizes.then(BTreeMap::new),
        }
    }

    /// One figure's sum over all classes.
    pub fn sum(&self, field: impl Fn(&ClassStats) -> u64) -> u64 {
        self.classes.iter().map(field).sum()
    }

    pub(crate) fn add_shard(&mut self, shard: &Shard, now: Now) {
        let counters = shard.counters();
        for (total, class) in self.classes.iter_mut().zip(counters.classes()) {
            total.evicted += class.evicted;
            total.evicted_nonzero += class.evicted_nonzero;
            total.evicted_unfetched += class.evicted_unfetched;
            total.evicted_idle_seconds = total.evicted_idle_seconds.max(class.evicted_idle_seconds);
            total.expired_unfetched += class.expired_unfetched;
            total.reclaimed += class.reclaimed;
            total.out_of_memory += class.out_of_memory;
        }
        self.total_items += counters.new_items();
        self.compression.decompressions += counters.decompressions();
        let (hits, returns) = counters.flash();
        (self.flash.hits, self.flash.returns) =
            (self.flash.hits + hits, self.flash.returns + returns);
        self.failed_writes
            .iter_mut()
            .zip(counters.failed_writes())
            .for_each(|(total, n)| *total += n);
        self.add_findings(shard.sight().findings().counts());
        self.fill_ms += shard.sight().fill_ms();
        self.actions.add(shard.rules().counts());
        self.history_bytes += shard.journal().history().bytes() as u64;
        self.add_contents(shard.table(), now);
    }

    pub(crate) fn add_findings(&mut self, counts: [u64; Finding::ALL.len()]) {
        self.findings.iter_mut().zip(counts).for_each(|(total, n)| *total += n);
    }

    fn add_contents(&mut self, table: &Table, now: Now) {
        let inventory = table.inventory();
        for (total, class) in self.classes.iter_mut().zip(Class::all()) {
            let (held, (pages, free_chunks)) = (inventory.of_class(class), table.occupancy(class));
            total.items += held.items;
            total.bytes += held.bytes;
            self.compression.items += held.compressed_items;
            self.compression.saved_bytes += held.saved_bytes;
            total.pages += pages as u64;
            total.free_chunks += free_chunks as u64;
        }
        if let Some((total, sizes)) = self.sizes.as_mut().zip(inventory.by_size()) {
            sizes.iter().for_each(|(&size, count)| *total.entry(size).or_default() += count);
        }
        self.oldest_idle_seconds = self.oldest_idle_seconds.max(table.longest_idle_seconds(now));
        table.stubs().by_region().iter().for_each(|&held| self.flash.held += held);
        self.index_bytes += table.index_bytes() as u64;
    }
}
