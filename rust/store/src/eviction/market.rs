//! What the shards tell one another, so that memory goes where it earns the most.
//!
//! Time here is counted in epochs. One passes each time that a 64th of memory has been written.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::cohort::Rank;
use super::small_families::Totals;
use crate::quotas::Quotas;

pub const EPOCHS_PER_TURNOVER: u64 = 64;
const FRACTION_BITS: u32 = 16;

#[derive(Default)]
struct Offer {
    /// The rank under which the shard's items may go.
    threshold: AtomicI32,
    /// From this epoch on, the shard must look at its items again before that means anything.
    expires: AtomicU64,
    /// The mean size of the shard's items, or 0 if it has not said.
    item_bytes: AtomicUsize,
}

pub struct Market {
    /// With a binary fraction.
    epochs: AtomicU64,
    epoch_bytes: AtomicUsize,
    offers: Box<[Offer]>,
    totals: Totals,
    pub quotas: Arc<Quotas>,
}

impl Market {
    pub fn new(shards: usize, memory_bytes: usize) -> Self {
        let offers = (0..shards).map(|_| Offer::default()).collect();
        let (epochs, epoch_bytes, totals, quotas) = Default::default();
        let market = Self { epochs, epoch_bytes, offers, totals, quotas };
        market.set_memory_bytes(memory_bytes);
        market
    }

    pub fn set_memory_bytes(&self, memory_bytes: usize) {
        self.epoch_bytes.store(memory_bytes / EPOCHS_PER_TURNOVER as usize, Relaxed);
    }

    pub fn memory_bytes(&self) -> usize {
        self.epoch_bytes() * EPOCHS_PER_TURNOVER as usize
    }

    pub(super) fn totals(&self) -> &Totals {
        &self.totals
    }

    pub fn shards(&self) -> usize {
        self.offers.len()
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

    pub fn offer(&self, shard: usize, threshold: Rank, expires: u64) {
        self.offers[shard].threshold.store(threshold, Relaxed);
        self.offers[shard].expires.store(expires, Relaxed);
    }

    /// Makes a shard's offer expire by that epoch.
    pub fn limit_offer(&self, shard: usize, expires: u64) {
        self.offers[shard].expires.fetch_min(expires, Relaxed);
    }

    /// What a shard's memory costs. An expired offer comes first, so that it gets renewed.
    pub fn price(&self, shard: usize) -> Rank {
        let Offer { threshold, expires, .. } = &self.offers[shard];
        if self.epoch() < expires.load(Relaxed) { threshold.load(Relaxed) } else { Rank::MIN }
    }

    /// About how many items a shard holds when memory is full, if they are like today's. It takes
    /// one shard's mean item size and goes by all of them, so that their clocks keep the same pace.
    pub fn items_per_shard(&self, shard: usize, item_bytes: usize) -> usize {
        self.offers[shard].item_bytes.store(item_bytes, Relaxed);
        let sizes = self.offers.iter().map(|offer| offer.item_bytes.load(Relaxed));
        let shard_bytes = self.memory_bytes() / self.shards();
        let counts = sizes.filter_map(|size| shard_bytes.checked_div(size));
        let (shards, items) =
            counts.fold((0, 0), |(shards, items), count| (shards + 1, items + count));
        items / shards.max(1)
    }

    pub fn lowest_price(&self) -> Rank {
        (0..self.shards()).map(|shard| self.price(shard)).min().unwrap_or(Rank::MIN)
    }
}
