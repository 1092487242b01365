//! What the shards count. Requests are counted by the server, per worker.

use std::collections::BTreeMap;

use crate::memory::{CLASS_COUNT, Class, Item, PAGE_BYTES};
use crate::store::Store;
use crate::time::Now;
use memglass_journal::{Finding, Reason};

/// The width of a bar in `stats sizes`.
const SIZE_STEP: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct ClassStats {
    pub items: u64,
    pub bytes: u64,
    pub pages: u64,
    pub free_chunks: u64,
    pub evicted: u64,
    pub evicted_nonzero: u64,
    pub evicted_unfetched: u64,
    /// How long the latest victim had been idle.
    pub evicted_idle_seconds: u64,
    pub expired_unfetched: u64,
    /// Dead items removed without a client having asked for them.
    pub reclaimed: u64,
    pub out_of_memory: u64,
}

pub struct Stats {
    pub classes: [ClassStats; CLASS_COUNT],
    pub total_items: u64,
    pub failed_writes: [u64; Reason::ALL.len()],
    pub findings: [u64; Finding::ALL.len()],
    pub index_bytes: u64,
    pub history_bytes: u64,
    /// How long the next victims have been idle.
    pub oldest_idle_seconds: u32,
    /// Items by size, if sizes are tracked.
    pub sizes: Option<BTreeMap<usize, u64>>,
}

impl Stats {
    pub(crate) fn new(track_sizes: bool) -> Self {
        Self {
            classes: [ClassStats::default(); CLASS_COUNT],
            total_items: 0,
            failed_writes: Default::default(),
            findings: Default::default(),
            index_bytes: 0,
            history_bytes: 0,
            oldest_idle_seconds: 0,
            sizes: track_sizes.then(BTreeMap::new),
        }
    }

    pub fn sum(&self, field: impl Fn(&ClassStats) -> u64) -> u64 {
        self.classes.iter().map(field).sum()
    }

    pub(crate) fn of(&mut self, class: Class) -> &mut ClassStats {
        &mut self.classes[class.index()]
    }

    /// Counts an item in (`change` 1) or out (-1).
    #[inline]
    pub(crate) fn tally(&mut self, item: Item, change: i64) {
        let class = self.of(item.class());
        class.items = class.items.wrapping_add_signed(change);
        class.bytes = class.bytes.wrapping_add_signed(change * item.total_bytes() as i64);
        if let Some(sizes) = &mut self.sizes {
            let size = item.total_bytes().next_multiple_of(SIZE_STEP);
            let count = sizes.entry(size).or_default();
            *count = count.wrapping_add_signed(change);
            if *count == 0 {
                sizes.remove(&size);
            }
        }
    }

    pub(crate) fn tally_flush(&mut self) {
        self.classes.iter_mut().for_each(|class| (class.items, class.bytes) = (0, 0));
        self.sizes.iter_mut().for_each(BTreeMap::clear);
    }

    fn reset(&mut self) {
        let classes = self.classes.map(|ClassStats { items, bytes, .. }| ClassStats {
            items,
            bytes,
            ..ClassStats::default()
        });
        *self = Self { classes, sizes: self.sizes.take(), ..Self::new(false) };
    }

    fn add(&mut self, shard: &Self) {
        for (total, class) in self.classes.iter_mut().zip(&shard.classes) {
            total.items += class.items;
            total.bytes += class.bytes;
            total.evicted += class.evicted;
            total.evicted_nonzero += class.evicted_nonzero;
            total.evicted_unfetched += class.evicted_unfetched;
            total.evicted_idle_seconds = total.evicted_idle_seconds.max(class.evicted_idle_seconds);
            total.expired_unfetched += class.expired_unfetched;
            total.reclaimed += class.reclaimed;
            total.out_of_memory += class.out_of_memory;
        }
        self.total_items += shard.total_items;
        self.failed_writes.iter_mut().zip(shard.failed_writes).for_each(|(total, n)| *total += n);
        self.findings.iter_mut().zip(shard.findings).for_each(|(total, n)| *total += n);
        if let Some((total, sizes)) = self.sizes.as_mut().zip(shard.sizes.as_ref()) {
            sizes.iter().for_each(|(&size, count)| *total.entry(size).or_default() += count);
        }
    }
}

impl Store {
    /// The sum over all shards. Sizes cost more to add up, so they come only if asked for.
    pub fn stats(&self, now: Now, with_sizes: bool) -> Stats {
        let mut total = Stats::new(with_sizes && self.config.track_sizes);
        self.for_each_shard(now, |shard| {
            total.add(&shard.stats);
            for class in Class::all() {
                total.of(class).pages += shard.slabs.pages_in(class) as u64;
                total.of(class).free_chunks += shard.slabs.free_chunks(class) as u64;
            }
            total.index_bytes += (shard.index.page_count() * PAGE_BYTES) as u64;
            total.history_bytes += shard.journal.history.bytes() as u64;
            for oldest in shard.queues.oldest() {
                let idle = shard.slabs.item(oldest).idle_seconds(now);
                total.oldest_idle_seconds = total.oldest_idle_seconds.max(idle);
            }
        });
        total
    }

    pub fn reset_stats(&self, now: Now) {
        self.for_each_shard(now, |shard| shard.stats.reset());
    }
}
