//! How the memory limit is divided.

use memglass_engine::{Departures, Handle, PAGE_BYTES, Table};
use memglass_journal::{History, Journal};
use memglass_sight::Sight;

use crate::config::{Config, ConfigError};
use crate::shard::Shard;

/// Each shard has a part-filled page for every class in use, so each needs this much to itself.
const MIN_BYTES_PER_SHARD: usize = 8 << 20;
/// Bounds the work that is done for a whole shard under its lock.
const MAX_BYTES_PER_SHARD: usize = 128 << 20;
/// Enough that a worker seldom meets another. More would only spread the shards' tables over more
/// of the processor's cache.
const SHARDS_PER_RIVAL: usize = 8;
/// A lone worker still meets the background threads.
const MIN_SHARDS: usize = 4;

/// A power of two.
pub fn shard_count(config: &Config) -> usize {
    let wanted = (SHARDS_PER_RIVAL * config.threads.saturating_sub(1))
        .max(MIN_SHARDS)
        .max(config.memory_bytes / MAX_BYTES_PER_SHARD);
    let affordable = (config.memory_bytes / MIN_BYTES_PER_SHARD).clamp(1, Journal::MAX_SHARDS);
    wanted.next_power_of_two().min(1 << affordable.ilog2())
}

#[derive(Clone, Copy)]
pub struct Shares {
    pub history_bytes_per_shard: usize,
    pub departure_bytes_per_shard: usize,
    /// For items and the index.
    pub pool_pages: usize,
}

impl Shares {
    pub fn of(memory_bytes: usize, shards: usize, config: &Config) -> Result<Self, ConfigError> {
        let per_shard = memory_bytes / shards;
        // Half of what handles can reach, since shards are not exactly even.
        if per_shard / PAGE_BYTES > Handle::MAX_PAGES / 2 {
            return Err(ConfigError::TooMuchMemory);
        }
        let history = History::round_bytes(per_shard as f64 * config.history_percent / 100.0);
        // What is remembered of single keys, both who read them and why they left, has one share.
        let departures =
            Departures::round_bytes((per_shard / 64).saturating_sub(Sight::READER_BYTES));
        let tables = shards * (history + departures + Shard::FIXED_BYTES);
        let pool_pages = memory_bytes.saturating_sub(tables) / Table::GROSS_PAGE_BYTES;
        let largest_item_pages = config.max_item_bytes / PAGE_BYTES + 4;
        if memory_bytes < (2 * config.max_item_bytes).max(2 << 20)
            || pool_pages < largest_item_pages + shards
        {
            return Err(ConfigError::TooLittleMemory);
        }
        Ok(Self {
            history_bytes_per_shard: history,
            departure_bytes_per_shard: departures,
            pool_pages,
        })
    }
}
