//! The cache itself: items, index, eviction, expiry and the journal of what happened to them.
//!
//! It knows no socket and no wire format, and time is passed in.

mod client;
mod explain;
mod journal;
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
pub use explain::{Explanation, Presence};
pub use journal::{
    Address, Batch, Event, Facts, Filter, Finding, FindingGroup, Json, Load, Op, Origin, Outcome,
    Overflow, Pattern, Previous, QueueStats, Reason, Subscriber, WriterId, Writers,
};
pub use memory::{CLASS_COUNT, Class, Item};
pub use ops::{
    Adjust, Adjusted, Cursor, Delete, Deleted, Direction, Fetch, Fetched, Hit, Miss, Mode, Recache,
    Rejection, Vivify, Write, Written,
};
pub use prefetch::PREFETCH_BATCH;
pub use snapshot::{Loaded, SNAPSHOT_MAGIC, SnapshotError};
pub use stats::{ClassStats, Stats};
pub use store::{Config, ConfigError, Key, MAX_KEY_LEN, Store, fits};
pub use time::{Deadline, Now};
