//! How the sample stands to the real cache.
//!
//! By chance a sample has more than its share of items, or fewer. The real cache shows by how
//! much, for each band of sizes, and allowing for that takes out most of the sampling error.

use super::event::{BANDS, Band, Rate};
use super::tap::Reads;
use crate::table::{Class, Inventory};

/// So many items that are as expected count beside those of the sample.
const PRIOR_ITEMS: f64 = 8.0;

/// The state of the real cache.
#[derive(Default)]
pub struct Reality {
    /// Since the last time.
    pub reads: Reads,
    /// The memory that items and the index have when it is full.
    pub usable_bytes: usize,
    bands: [Contents; BANDS],
}

#[derive(Clone, Copy, Default)]
struct Contents {
    items: u64,
    bytes: u64,
    saved_bytes: u64,
}

impl Reality {
    pub fn add_shard(&mut self, reads: Reads, inventory: &Inventory) {
        self.reads.hits += reads.hits;
        self.reads.misses += reads.misses;
        for (class, held) in Class::all().zip(&*inventory.by_class) {
            let band = &mut self.bands[Band::of(class).index()];
            band.items += held.items;
            band.bytes += held.bytes;
            band.saved_bytes += held.saved_bytes;
        }
    }
}

pub struct Scale {
    pub usable_bytes: usize,
    /// The sample's items in the real cache, over its share of them.
    luck: [f64; BANDS],
    /// The share of their bytes that items take after compression.
    stored_share: [f64; BANDS],
}

impl Scale {
    pub fn new(usable_bytes: usize) -> Self {
        Self { usable_bytes, luck: [1.0; _], stored_share: [1.0; _] }
    }

    /// `held` counts the sampled keys that the real cache has.
    pub fn calibrate(&mut self, reality: &Reality, held: &[u32; BANDS], rate: Rate) {
        self.usable_bytes = reality.usable_bytes;
        for (band, real) in reality.bands.iter().enumerate() {
            let expected = real.items as f64 * rate.share();
            let excess = f64::from(held[band]) - expected;
            // More than chance explains means keys not met yet, as after a warm restart.
            let is_chance = excess.abs() <= 4.0 * (expected * (1.0 - rate.share())).sqrt();
            self.luck[band] = 1.0 + if is_chance { excess / (expected + PRIOR_ITEMS) } else { 0.0 };
            if real.items > 0 {
                self.stored_share[band] =
                    real.bytes as f64 / (real.bytes + real.saved_bytes) as f64;
            }
        }
    }

    /// How many keys a sampled one stands for.
    pub fn weight(&self, band: Band, rate: Rate) -> f64 {
        1.0 / (rate.share() * self.luck[band.index()])
    }

    /// What an uncompressed byte of each band counts for in a miniature.
    pub fn prices(&self) -> [f32; BANDS] {
        std::array::from_fn(|band| (self.stored_share[band] / self.luck[band]) as f32)
    }
}
