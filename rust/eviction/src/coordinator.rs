//! What the shards tell one another, so that memory goes where it earns the most.
//!
//! Time here is counted in epochs. One passes each time that a 64th of memory has been written.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::cohort::Rank;
use crate::quotas::Quotas;
use crate::small_families::Totals;

pub const EPOCHS_PER_TURNOVER: u64 = 64;
const FRACTION_BITS: u32 = 16;

#[derive(Default)]
struct ShardState {
    /// The rank under which the shard's items may go.
    threshold: AtomicI32,
    /// From this epoch on, the shard must look at its items again before that means anything.
    expires: AtomicU64,
    /// The mean size of the shard's items, or 0 if it has not said.
    item_bytes: AtomicUsize,
}

pub struct Coordinator {
    /// With a binary fraction.
    epochs: AtomicU64,
    epoch_bytes: AtomicUsize,
    shards: Box<[ShardState]>,
    totals: Totals,
    quotas: Arc<Quotas>,
}

impl Coordinator {
    pub fn new(shards: usize, memory_bytes: usize) -> Self {
        let shards = (0..shards).map(|_| ShardState::default()).collect();
        let (epochs, epoch_bytes, totals, quotas) = Default::default();
        let coordinator = Self { epochs, epoch_bytes, shards, totals, quotas };
        coordinator.set_memory_bytes(memory_bytes);
        coordinator
    }

    pub fn set_memory_bytes(&self, memory_bytes: usize) {
        // A miniature can be smaller than one byte for each epoch.
        self.epoch_bytes.store((memory_bytes / EPOCHS_PER_TURNOVER as usize).max(1), Relaxed);
    }

    pub fn memory_bytes(&self) -> usize {
        self.epoch_bytes() * EPOCHS_PER_TURNOVER as usize
    }

    pub fn quotas(&self) -> &Arc<Quotas> {
        &self.quotas
    }

    pub(crate) fn totals(&self) -> &Totals {
        &self.totals
    }

    pub fn shards(&self) -> usize {
        self.shards.len()
    }

    #[inline]
    pub fn epoch(&self) -> u64 {
        self.epochs.load(Relaxed) >> FRACTION_BITS
    }

    #[inline]
    pub fn epoch_bytes(&self) -> usize {
        self.epoch_bytes.load(Relaxed)
    }

    pub fn note_written(&self, bytes: usize) {
        self.epochs
            .fetch_add(((bytes as u64) << FRACTION_BITS) / self.epoch_bytes() as u64, Relaxed);
    }

    pub(crate) fn publish(&self, shard: usize, threshold: Rank, expires: u64) {
        self.shards[shard].threshold.store(threshold, Relaxed);
        self.shards[shard].expires.store(expires, Relaxed);
    }

    /// Makes a shard's threshold expire by that epoch.
    pub(crate) fn expire_by(&self, shard: usize, expires: u64) {
        self.shards[shard].expires.fetch_min(expires, Relaxed);
    }

    /// The shard with the lowest has the least to lose. One that has expired is the lowest of all, so
    /// that it gets renewed.
    pub fn threshold_of(&self, shard: usize) -> Rank {
        let ShardState { threshold, expires, .. } = &self.shards[shard];
        if self.epoch() < expires.load(Relaxed) { threshold.load(Relaxed) } else { Rank::MIN }
    }

    /// About how many items a shard holds when memory is full, if they are like today's. It takes
    /// one shard's mean item size and goes by all of them, so that their clocks keep the same pace.
    pub fn items_per_shard(&self, shard: usize, item_bytes: usize) -> usize {
        self.shards[shard].item_bytes.store(item_bytes, Relaxed);
        let sizes = self.shards.iter().map(|shard| shard.item_bytes.load(Relaxed));
        let shard_bytes = self.memory_bytes() / self.shards();
        let counts = sizes.filter_map(|size| shard_bytes.checked_div(size));
        let (shards, items) =
            counts.fold((0, 0), |(shards, items), count| (shards + 1, items + count));
        items / shards.max(1)
    }

    pub(crate) fn lowest_threshold(&self) -> Rank {
        (0..self.shards()).map(|shard| self.threshold_of(shard)).min().unwrap_or(Rank::MIN)
    }
}
