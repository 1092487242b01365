//! Keeps the simulation of other memory limits in step with the shards.

use std::sync::Arc;

use crate::config::Config;
use crate::memory::PAGE_BYTES;
use crate::shards::Shards;
use crate::simulation::{Inbox, Reality, Simulator, SizeCurve};
use crate::time::Now;

/// Without a whole batch of events, the simulation still catches up this often.
const MAX_LAG_MS: u64 = 1000;
/// Free chunks beyond this share of memory would be compacted away before anything was evicted.
const MAX_OVERHEAD: f64 = 0.15;
/// While memory would hold so many times what is in it, the smallest miniature is half empty.
const ROOMY: usize = 8;

pub struct Sizing {
    inbox: Arc<Inbox>,
    simulator: Simulator,
    due_ms: u64,
}

impl Sizing {
    pub fn new(inbox: Arc<Inbox>, config: &Config, now: Now) -> Self {
        let simulator = Simulator::new(inbox.clone(), config.eviction, config.memory_bytes, now);
        Self { inbox, simulator, due_ms: 0 }
    }

    /// Simulates the sampled requests, if that is due.
    pub fn step(&mut self, shards: &Shards, now: Now) {
        if now.ms >= self.due_ms || self.inbox.has_a_batch() {
            self.catch_up(shards, now);
        }
    }

    pub fn curve(&mut self, shards: &Shards, memory_bytes: usize, now: Now) -> SizeCurve {
        self.catch_up(shards, now);
        self.simulator.curve(memory_bytes)
    }

    pub fn reset(&mut self, shards: &Shards, now: Now) {
        self.catch_up(shards, now);
        self.simulator.reset();
    }

    fn catch_up(&mut self, shards: &Shards, now: Now) {
        self.due_ms = now.ms + MAX_LAG_MS;
        self.simulator.catch_up(now, || reality(shards));
    }
}

fn reality(shards: &Shards) -> Reality {
    let (mut reality, mut used) = (Reality::default(), 0);
    let wants_hits = shards.pool.pages_charged() * ROOMY >= shards.pool.limit();
    for mut shard in shards.each() {
        shard.tap.wants_hits = wants_hits;
        reality.add_shard(std::mem::take(&mut shard.tap.reads), shard.table.inventory());
        used += shard.table.policy().bytes() + shard.table.index_pages() * PAGE_BYTES;
    }
    let limit = shards.pool.limit() * PAGE_BYTES;
    // Free chunks, and the dictionaries of compression.
    let overhead = (shards.pool.pages_charged() * PAGE_BYTES).saturating_sub(used);
    reality.usable_bytes = limit - overhead.min((limit as f64 * MAX_OVERHEAD) as usize);
    reality
}
