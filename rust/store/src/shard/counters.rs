//! A shard's counts of events. Requests are counted by the server, and families by sight.

use memglass_engine::{CLASS_COUNT, Cause, Class, Deadline, Item, Leaving};
use memglass_journal::Reason;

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

/// Since the start or the last reset.
pub struct Counters {
    classes: Box<[ClassStats; CLASS_COUNT]>,
    decompressions: u64,
    flash_hits: u64,
    flash_returns: u64,
    new_items: u64,
    failed_writes: [u64; Reason::ALL.len()],
}

impl Default for Counters {
    fn default() -> Self {
        let classes = Box::new([ClassStats::default(); _]);
        let (decompressions, flash_hits, flash_returns, new_items) = Default::default();
        Self {
            classes,
            decompressions,
            flash_hits,
            flash_returns,
            new_items,
            failed_writes: [0; _],
        }
    }
}

impl Counters {
    /// What it holds beside its own fields.
    pub const BOXED_BYTES: usize = CLASS_COUNT * size_of::<ClassStats>();

    pub fn classes(&self) -> &[ClassStats; CLASS_COUNT] {
        &self.classes
    }

    pub fn decompressions(&self) -> u64 {
        self.decompressions
    }

    /// The reads that flash has answered, and the values that have returned to memory.
    pub fn flash(&self) -> (u64, u64) {
        (self.flash_hits, self.flash_returns)
    }

    pub fn new_items(&self) -> u64 {
        self.new_items
    }

    /// By the number of a `Reason`.
    pub fn failed_writes(&self) -> [u64; Reason::ALL.len()] {
        self.failed_writes
    }

    /// The evictions, and the writes that found no room.
    pub fn turned_away(&self) -> u64 {
        self.classes.iter().map(|class| class.evicted + class.out_of_memory).sum()
    }

    /// A read has found a value that is not plain.
    pub(super) fn count_deferred(&mut self, item: Item) {
        *if item.is_on_flash() { &mut self.flash_hits } else { &mut self.decompressions } += 1;
    }

    pub(super) fn count_return(&mut self) {
        self.flash_returns += 1;
    }

    pub(super) fn count_new_item(&mut self) {
        self.new_items += 1;
    }

    pub(super) fn count_failed_write(&mut self, reason: Reason) {
        self.failed_writes[reason as usize] += 1;
    }

    pub(super) fn count_out_of_memory(&mut self, class: Class) {
        self.classes[class.index()].out_of_memory += 1;
    }

    #[inline(always)]
    pub(super) fn count_leaving(
        &mut self,
        &Leaving { item, cause, at, is_reclaimed, .. }: &Leaving,
    ) {
        let class = &mut self.classes[item.class().index()];
        class.reclaimed += u64::from(is_reclaimed);
        match cause {
            Cause::Evicted | Cause::OverCap => {
                class.evicted += 1;
                class.evicted_nonzero += u64::from(item.deadline() != Deadline::NEVER);
                class.evicted_unfetched += u64::from(!item.was_fetched());
                class.evicted_idle_seconds = item.idle_seconds(at).into();
            }
            Cause::Expired => class.expired_unfetched += u64::from(!item.was_fetched()),
            Cause::Deleted | Cause::Superseded | Cause::Flushed => {}
        }
    }
}
