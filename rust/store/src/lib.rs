//! The cache itself: items, index, eviction, expiry and the journal of what happened to them.
//!
//! It knows no socket and no wire format, and time is passed in.

mod client;
mod config;
mod explain;
mod memory;
mod ops;
mod prefetch;
mod shard;
mod snapshot;
mod stats;
mod store;
#[cfg(test)]
mod tests;
mod time;
mod upkeep;

pub use client::{Call, Client};
pub use config::{Config, ConfigError};
pub use explain::{Explanation, Presence};
pub use memory::{CLASS_COUNT, Class, Item};
pub use ops::{
    Adjust, Adjusted, Cursor, Delete, Deleted, Direction, Fetch, Fetched, Hit, Miss, Mode, Recache,
    Rejection, Vivify, Write, Written,
};
pub use prefetch::PREFETCH_BATCH;
pub use snapshot::{Loaded, SNAPSHOT_MAGIC, SnapshotError};
pub use stats::{ClassStats, Stats};
pub use store::{Key, Store, fits};
pub use time::{Deadline, Now};
