//! What the shards count. Requests are counted by the server, per worker.

use std::collections::BTreeMap;

use memglass_families::FamilyId;
use memglass_journal::{Finding, Reason};

use crate::families::FamilyCounters;
use crate::memory::{PAGE_BYTES, prefetch_whole};
use crate::rules::ActionCounts;
use crate::table::{CLASS_COUNT, Class, Item, Table};
use crate::time::{Deadline, Now};

/// The figures of one size class, named as in memcached's `stats items` and `stats slabs`.
#[derive(Clone, Copy, Default)]
pub struct ClassStats {
    /// Items held.
    pub items: u64,
    /// The memory that their headers, keys and values take.
    pub bytes: u64,
    /// Pages cut into chunks of this size.
    pub pages: u64,
    /// Unused chunks in those pages.
    pub free_chunks: u64,
    /// Live items removed to make room.
    pub evicted: u64,
    /// Those of them that had a TTL.
    pub evicted_nonzero: u64,
    /// Those of them that had never been read.
    pub evicted_unfetched: u64,
    /// How long the latest of them had been idle.
    pub evicted_idle_seconds: u64,
    /// Items that expired without having been read.
    pub expired_unfetched: u64,
    /// Dead items removed without a client having asked for them.
    pub reclaimed: u64,
    /// Writes refused for lack of room.
    pub out_of_memory: u64,
}

/// One shard's counts of events, since the start or the last reset.
pub struct Counters {
    classes: Box<[ClassStats; CLASS_COUNT]>,
    families: Box<[FamilyCounters; FamilyId::COUNT]>,
    pub compressions: u64,
    pub decompressions: u64,
    pub total_items: u64,
    pub failed_writes: [u64; Reason::ALL.len()],
    pub findings: [u64; Finding::ALL.len()],
    pub actions: ActionCounts,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            classes: Box::new([ClassStats::default(); _]),
            families: Box::new([FamilyCounters::default(); _]),
            compressions: 0,
            decompressions: 0,
            total_items: 0,
            failed_writes: [0; _],
            findings: [0; _],
            actions: ActionCounts::default(),
        }
    }
}

impl Counters {
    /// What it holds beside its own fields.
    pub const BOXED_BYTES: usize =
        CLASS_COUNT * size_of::<ClassStats>() + FamilyId::COUNT * size_of::<FamilyCounters>();

    pub fn of(&mut self, class: Class) -> &mut ClassStats {
        &mut self.classes[class.index()]
    }

    #[inline]
    pub fn family(&mut self, family: FamilyId) -> &mut FamilyCounters {
        &mut self.families[family.index()]
    }

    /// The evictions, and the writes that found no room.
    pub fn turned_away(&self) -> u64 {
        self.classes.iter().map(|class| class.evicted + class.out_of_memory).sum()
    }

    pub fn prefetch_family(&self, family: FamilyId) {
        prefetch_whole(&self.families[family.index()]);
    }

    /// Counts the item that a write has stored.
    #[inline(always)]
    pub fn count_write(&mut self, item: Item) {
        let family = self.family(item.header.family());
        family.writes += 1;
        family.writers.add(item.header.writer, 1);
    }

    /// Moves an item's write to the family that it is about to join. Otherwise a family that was
    /// written in one burst, before it was learned, would show no writer and no unread share.
    pub fn move_write(&mut self, item: Item, to: FamilyId) {
        let from = self.family(item.header.family());
        let has_nameless_writes = from.writes > from.writers.iter().map(|(_, writes)| writes).sum();
        // A write from before a reset is in no count.
        if !(from.writers.remove_one(item.header.writer) || has_nameless_writes) {
            return;
        }
        let read = u64::from(item.header.was_used()).min(from.writes_read);
        from.writes -= 1;
        from.writes_read -= read;
        let to = self.family(to);
        to.writes += 1;
        to.writes_read += read;
        to.writers.add(item.header.writer, 1);
    }

    pub fn count_expiry(&mut self, item: Item) {
        let family = self.family(item.header.family());
        family.expiries += 1;
        family.left_unread += u64::from(!item.header.was_used());
        self.of(item.class()).expired_unfetched += u64::from(!item.was_fetched());
    }

    #[inline(always)]
    pub fn count_eviction(&mut self, item: Item, now: Now) {
        let family = self.family(item.header.family());
        family.evictions += 1;
        family.evicted_age_ms += now.ms.saturating_sub(item.header.written_ms());
        family.left_unread += u64::from(!item.header.was_used());
        let class = self.of(item.class());
        class.evicted += 1;
        class.evicted_nonzero += u64::from(item.deadline() != Deadline::NEVER);
        class.evicted_unfetched += u64::from(!item.was_fetched());
        class.evicted_idle_seconds = item.idle_seconds(now).into();
    }
}

/// What the dictionaries cost.
#[derive(Clone, Copy, Default)]
pub struct LibraryStats {
    /// How many there are.
    pub dictionaries: usize,
    /// The memory that they take.
    pub bytes: usize,
    /// How many have been trained.
    pub trainings: u64,
}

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
    /// What compression saves and costs.
    pub compression: CompressionStats,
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
        let Counters { classes, total_items, failed_writes, findings, .. } = Counters::default();
        Self {
            classes: *classes,
            total_items,
            failed_writes,
            findings,
            compression: CompressionStats::default(),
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

    pub(crate) fn add_counters(&mut self, shard: &Counters) {
        for (total, class) in self.classes.iter_mut().zip(&*shard.classes) {
            total.evicted += class.evicted;
            total.evicted_nonzero += class.evicted_nonzero;
            total.evicted_unfetched += class.evicted_unfetched;
            total.evicted_idle_seconds = total.evicted_idle_seconds.max(class.evicted_idle_seconds);
            total.expired_unfetched += class.expired_unfetched;
            total.reclaimed += class.reclaimed;
            total.out_of_memory += class.out_of_memory;
        }
        self.total_items += shard.total_items;
        self.compression.attempts += shard.compressions;
        self.compression.decompressions += shard.decompressions;
        self.failed_writes.iter_mut().zip(shard.failed_writes).for_each(|(total, n)| *total += n);
        self.add_findings(shard.findings);
        self.actions.add(&shard.actions);
    }

    pub(crate) fn add_findings(&mut self, counts: [u64; Finding::ALL.len()]) {
        self.findings.iter_mut().zip(counts).for_each(|(total, n)| *total += n);
    }

    pub(crate) fn add_contents(&mut self, table: &Table, now: Now) {
        let inventory = table.inventory();
        for (total, class) in self.classes.iter_mut().zip(Class::all()) {
            let (held, (pages, free_chunks)) =
                (inventory.by_class[class.index()], table.occupancy(class));
            total.items += held.items;
            total.bytes += held.bytes;
            self.compression.items += held.compressed_items;
            self.compression.saved_bytes += held.saved_bytes;
            total.pages += pages as u64;
            total.free_chunks += free_chunks as u64;
        }
        if let Some((total, sizes)) = self.sizes.as_mut().zip(inventory.by_size.as_ref()) {
            sizes.iter().for_each(|(&size, count)| *total.entry(size).or_default() += count);
        }
        self.oldest_idle_seconds = self.oldest_idle_seconds.max(table.longest_idle_seconds(now));
        self.index_bytes += (table.index_pages() * PAGE_BYTES) as u64;
    }
}
