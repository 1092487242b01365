//! The cache itself: items, their index, eviction and expiry, and the operations on them.
//!
//! It knows no socket and no wire format, and the time is passed in. [`Store`] is the way in.
//! Below it, `ops` decides what a request does to a `shard`, whose `table` holds the items in
//! pages from `memory`.

#![warn(missing_docs)]

mod bits;
mod client;
mod codec;
mod compression;
mod config;
mod departures;
mod enforcement;
mod eviction;
mod explain;
mod families;
mod flushes;
mod fullness;
mod hot_key;
mod key;
mod labelling;
mod memory;
mod mentions;
mod ops;
mod prefetch;
mod quotas;
mod recent;
mod rules;
mod scan;
mod shard;
mod shards;
mod shares;
mod simulation;
mod sizing;
mod snapshot;
mod stats;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod upkeep;

pub use client::{Call, Client};
pub use config::{Config, ConfigError, Eviction};
pub use explain::{Explanation, Presence};
pub use families::{FamilyCounters, FamilyFinding, FamilyStats, MainWriters};
pub use fullness::Fullness;
pub use key::Key;
pub use memglass_families::Scope;
pub use memory::{PAGE_BYTES, Pages, Upload, prefetch_whole};
pub use ops::{
    Adjust, Adjusted, Delete, Deleted, Direction, Fetch, Fetched, Hit, Miss, Mode, Output, Recache,
    Rejection, Vivify, Write, Written,
};
pub use prefetch::{PREFETCH_BATCH, Prefetcher};
pub use rules::{ActionCounts, Amount, Rule, RuleSet, Terms};
pub use scan::Cursor;
pub use shards::Overdraft;
pub use simulation::{CurvePoint, SizeCurve};
pub use snapshot::{Loaded, SNAPSHOT_MAGIC, SnapshotError};
pub use stats::{ClassStats, CompressionStats, LibraryStats, Stats};
pub use store::Store;
pub use table::{CLASS_COUNT, Class, Item, fits};
pub use time::{Deadline, Now};

/// False only in a build with the `blind` feature, which exists so that a benchmark can tell what
/// it costs to see reads. It keeps no reads, traces or counts by family, and simulates no sizes.
pub const SIGHTED: bool = !cfg!(feature = "blind");
