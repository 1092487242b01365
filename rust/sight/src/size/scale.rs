//! How the sample stands to the real cache.
//!
//! By chance a sample has more than its share of items, or fewer. The real cache shows by how
//! much, for each band of sizes, and allowing for that takes out most of the sampling error.

use super::event::{BANDS, Band, Event, Rate};
use super::sampler::{ReadCounts, Sampler};
use memglass_engine::{Class, Holding, PAGE_BYTES, Pool, Table};

/// So many items that are as expected count beside those of the sample.
const PRIOR_ITEMS: f64 = 8.0;
/// Free chunks beyond this share of memory would be compacted away before anything was evicted.
const MAX_OVERHEAD: f64 = 0.15;
/// While memory would hold so many times what is in it, the smallest miniature is half empty.
const ROOMY: usize = 8;

/// The state of the real cache, to which each shard adds its own.
pub struct CacheContents {
    limit_bytes: usize,
    charged_bytes: usize,
    used_bytes: usize,
    reads: ReadCounts,
    bands: [Holding; BANDS],
    events: Vec<Event>,
}

impl CacheContents {
    pub fn of(pool: &Pool) -> Self {
        let (limit_bytes, charged_bytes) =
            (pool.limit() * PAGE_BYTES, pool.pages_charged() * PAGE_BYTES);
        Self {
            limit_bytes,
            charged_bytes,
            used_bytes: 0,
            reads: Default::default(),
            bands: Default::default(),
            events: Vec::new(),
        }
    }

    pub(crate) fn add_shard(&mut self, sampler: &mut Sampler, table: &Table) {
        let reads = sampler.take_reads(self.charged_bytes * ROOMY >= self.limit_bytes);
        self.events.extend(sampler.take_events());
        self.reads.hits += reads.hits;
        self.reads.misses += reads.misses;
        self.used_bytes += table.used_bytes();
        for class in Class::all() {
            self.bands[Band::of(class).index()] += table.inventory().of_class(class);
        }
    }

    /// The sampled requests since the last time, in their order.
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        self.events.sort_by_key(|event| event.number);
        std::mem::take(&mut self.events)
    }

    /// Since the last time.
    pub(super) fn reads(&self) -> ReadCounts {
        self.reads
    }

    /// The memory that items and the index have when the cache is full.
    fn usable_bytes(&self) -> usize {
        // Free chunks, and the dictionaries of compression.
        let overhead = self.charged_bytes.saturating_sub(self.used_bytes);
        self.limit_bytes - overhead.min((self.limit_bytes as f64 * MAX_OVERHEAD) as usize)
    }
}

pub struct Scale {
    usable_bytes: usize,
    /// The sample's items in the real cache, over its share of them.
    bias: [f64; BANDS],
    /// The share of their bytes that items take after compression.
    stored_share: [f64; BANDS],
}

impl Scale {
    pub fn new(usable_bytes: usize) -> Self {
        Self { usable_bytes, bias: [1.0; _], stored_share: [1.0; _] }
    }

    pub fn usable_bytes(&self) -> usize {
        self.usable_bytes
    }

    /// `held` counts the sampled keys that the real cache has.
    pub fn calibrate(&mut self, contents: &CacheContents, held: &[u32; BANDS], rate: Rate) {
        self.usable_bytes = contents.usable_bytes();
        for (band, real) in contents.bands.iter().enumerate() {
            let expected = real.items as f64 * rate.share();
            let excess = f64::from(held[band]) - expected;
            // More than chance explains means keys not met yet, as after a warm restart.
            let is_chance = excess.abs() <= 4.0 * (expected * (1.0 - rate.share())).sqrt();
            self.bias[band] = 1.0 + if is_chance { excess / (expected + PRIOR_ITEMS) } else { 0.0 };
            if real.items > 0 {
                self.stored_share[band] =
                    real.bytes as f64 / (real.bytes + real.saved_bytes) as f64;
            }
        }
    }

    /// How many keys a sampled one stands for.
    pub fn weight(&self, band: Band, rate: Rate) -> f64 {
        1.0 / (rate.share() * self.bias[band.index()])
    }

    /// What an uncompressed byte of each band counts for in a miniature.
    pub fn weights(&self) -> [f32; BANDS] {
        std::array::from_fn(|band| (self.stored_share[band] / self.bias[band]) as f32)
    }
}
