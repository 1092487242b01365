//! The promise that an item of a small family is never evicted sooner than LRU would evict it.
//!
//! Hits say nothing of what a lock is worth, and little of a few large values. Such families take
//! next to no memory, so nothing is gained by ranking them.
//!
//! Under LRU no item outlasts the eviction of a whole memory's worth after its last use. So an item
//! of a small family is protected until that much has been evicted, and then goes by its rank.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memglass_families::FamilyId;

use crate::cohort::Profile;

/// A family is small if it takes at most one part in so many of memory.
const ONE_FAMILY: u64 = 16;
/// The smallest are protected, until together they take one part in so many.
const ALL_FAMILIES: u64 = 8;
/// Protection lasts for this many memories' worth of evictions. The half allows for shards that
/// report late, and for traffic on which LRU would have evicted less.
const PROTECTED_TURNOVERS: f32 = 1.5;
/// The time is noted whenever one part in so many of memory has been evicted.
const MILESTONES_PER_TURNOVER: u64 = 8;

/// Bytes, by family.
pub type ByFamily = [u64; FamilyId::COUNT];

/// Which families of these sizes are small. One that has nothing yet is.
pub fn small_among(sizes: &ByFamily, memory_bytes: u64) -> [bool; FamilyId::COUNT] {
    let mut smallest_first: Vec<_> = (0..sizes.len()).filter(|&family| sizes[family] > 0).collect();
    smallest_first.sort_unstable_by_key(|&family| sizes[family]);
    let (mut is_small, mut together) = ([true; _], 0);
    for family in smallest_first {
        together += sizes[family];
        is_small[family] =
            sizes[family] * ONE_FAMILY <= memory_bytes && together * ALL_FAMILIES <= memory_bytes;
    }
    is_small
}

/// The sums of what the shards have reported.
pub struct Totals {
    sizes: Box<[AtomicU64; FamilyId::COUNT]>,
    evicted_bytes: AtomicU64,
}

impl Default for Totals {
    fn default() -> Self {
        Self { sizes: Box::new([const { AtomicU64::new(0) }; _]), evicted_bytes: 0.into() }
    }
}

/// A tick of the shard's clock, and how much all shards had evicted by then.
#[derive(Clone, Copy)]
struct Milestone {
    tick: u64,
    evicted_bytes: u64,
}

/// One shard's knowledge of which items are protected.
pub struct SmallFamilies {
    /// Items that were last used before this tick have had their time.
    horizon: Option<u64>,
    unreported_evictions: u64,
    state: Box<State>,
}

struct State {
    is_small: [bool; FamilyId::COUNT],
    /// Items that were never used, and that LRU would still hold. They count towards their
    /// family's size, or a flood would pass for small once most of it had been evicted.
    evicted_early: [f32; FamilyId::COUNT],
    reported_sizes: ByFamily,
    /// The total at the last review.
    evicted_bytes: u64,
    /// Oldest first, since the horizon.
    milestones: VecDeque<Milestone>,
}

impl SmallFamilies {
    /// What it holds beside its own fields.
    pub const BOXED_BYTES: usize = size_of::<State>();

    pub fn new() -> Self {
        let state = State {
            is_small: [true; _],
            evicted_early: [0.0; _],
            reported_sizes: [0; _],
            evicted_bytes: 0,
            milestones: VecDeque::new(),
        };
        Self { horizon: None, unreported_evictions: 0, state: Box::new(state) }
    }

    /// `last_used` is a tick, which is `None` if it was before the clock's first.
    #[inline]
    pub fn protects(&self, family: FamilyId, last_used: Option<u64>) -> bool {
        self.state.is_small[family.index()] && last_used >= self.horizon
    }

    #[inline]
    pub fn note_eviction(&mut self, item: &Profile, last_used: Option<u64>) {
        self.unreported_evictions += item.bytes as u64;
        if item.recency.uses == 0 && last_used >= self.horizon {
            self.state.evicted_early[item.family.index()] += item.bytes as f32;
        }
    }

    /// Reports what the shard holds and has evicted, and learns from the other shards' reports.
    pub fn review(&mut self, held: &ByFamily, totals: &Totals, memory_bytes: u64, tick: u64) {
        let news = std::mem::take(&mut self.unreported_evictions);
        let evicted_bytes = totals.evicted_bytes.fetch_add(news, Relaxed) + news;
        let protected_bytes = memory_bytes as f32 * PROTECTED_TURNOVERS;
        let state = &mut *self.state;
        let since_review =
            evicted_bytes - std::mem::replace(&mut state.evicted_bytes, evicted_bytes);
        state.report_sizes(held, totals, (-(since_review as f32) / protected_bytes).exp());
        let sizes = totals.sizes.each_ref().map(|size| size.load(Relaxed));
        state.is_small = small_among(&sizes, memory_bytes);

        let since = |it: &Milestone| evicted_bytes - it.evicted_bytes;
        if state
            .milestones
            .back()
            .is_none_or(|last| since(last) * MILESTONES_PER_TURNOVER >= memory_bytes)
        {
            state.milestones.push_back(Milestone { tick, evicted_bytes });
        }
        while state.milestones.front().is_some_and(|first| since(first) as f32 >= protected_bytes) {
            self.horizon = state.milestones.pop_front().map(|it| it.tick);
        }
    }
}

impl State {
    /// `still_held` is the share of what was evicted early that LRU would not have let go since.
    fn report_sizes(&mut self, held: &ByFamily, totals: &Totals, still_held: f32) {
        for (family, early) in self.evicted_early.iter_mut().enumerate() {
            *early = (*early * still_held).floor();
            let size = held[family] + *early as u64;
            let reported = std::mem::replace(&mut self.reported_sizes[family], size);
            if size != reported {
                totals.sizes[family].fetch_add(size.wrapping_sub(reported), Relaxed);
            }
        }
    }
}
