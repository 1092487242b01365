//! The cache as its callers see it: the engine, sight and the rules, joined in shards under locks.
//!
//! It knows no socket and no wire format, and the time is passed in. [`Store`] is the way in.
//!
//! | Module | Job |
//! |---|---|
//! | `ops` | What each request would do, given the item that it finds |
//! | `shard` | The read gate, the write gate, and the hook where an item leaves |
//! | `shards` | The locks, and what spans them: flushes, and debts to the pool or to a cap |
//! | `rules` | What each rule says, and what it makes of a change |
//! | `flash`, `recalls` | Moving values to flash, and getting them back |
//! | `background` | Work that no request asks for |
//! | `explain`, `scan`, `stats`, `snapshot` | Ways of reading it out |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod background;
mod change;
mod config;
mod explain;
mod families;
mod fetch;
mod flash;
mod mentions;
mod ops;
mod output;
mod peek;
mod prefetch;
mod recalls;
mod rules;
mod scan;
mod shard;
mod shards;
mod shares;
mod snapshot;
mod stats;
mod store;
#[cfg(test)]
mod tests;

pub use change::{Refuser, Vivify};
pub use config::{Config, ConfigError, FlashConfig};
pub use explain::{Explanation, OlderEvents, Presence};
pub use fetch::{Fetch, Fetched, Hit, Miss, Recache};
pub use flash::{Mover, Purpose, Tier, Tuning};
pub use memglass_engine::{
    CLASS_COUNT, Class, Deadline, FlashHolding, Item, Key, LibraryStats, Now, PAGE_BYTES, Pages,
    Upload, fits,
};
pub use memglass_eviction::Eviction;
pub use memglass_families::Scope;
pub use memglass_sight::{
    Call, Client, CurvePoint, Expected, FamilyCounters, FamilyFinding, FamilyStats, FillTimes,
    FindingGroup, Fullness, Loading, MainWriters, Offer, SizeCurve,
};
pub use ops::{Adjust, Adjusted, Delete, Deleted, Direction, Mode, Rejection, Write, Written};
pub use output::Output;
pub use peek::Peeked;
pub use prefetch::{PREFETCH_BATCH, Prefetcher};
pub use recalls::Recalls;
pub use rules::{ActionCounts, Amount, Rule, RuleSet, Terms, View};
pub use scan::Cursor;
pub use shard::ClassStats;
pub use shards::Overdraft;
pub use snapshot::{Loaded, SNAPSHOT_MAGIC, SnapshotError};
pub use stats::{CompressionStats, FlashStats, Stats};
pub use store::{Copied, Handover, Intake, Opening, Placing, Store};
