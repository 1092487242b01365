//! Where items lie, and how they come and go: slab storage, the index, expiry, eviction and
//! compression. It knows no finding, rule or report, and takes no lock but its pool's.
//!
//! | Module | Job |
//! |---|---|
//! | `memory` | Pages, and the pool that enforces the memory limit |
//! | `heap` | Slabs: pages cut into chunks, and items written into them |
//! | `index` | From a key's hash to its item |
//! | `table` | One shard's heap, index and eviction order, kept in agreement. [`Table`] is the way in. |
//! | `codec`, `compression` | Compressed values, and the work of making them |

mod codec;
mod compression;
mod heap;
mod index;
mod key;
mod memory;
mod table;
mod time;

pub use codec::{Detached, Prefix, Samples};
pub use compression::{Compressor, LibraryStats, Tables};
pub use heap::{CLASS_COUNT, Class, Handle, Header, Item, Layout, Mark, Marks, Stub, fits};
pub use index::BUCKETS_PER_SEGMENT;
pub use key::{Key, KeyHasher};
pub use memory::{Lines, PAGE_BYTES, Pages, Pieces, Pool, Upload, Value, prefetch};
pub use table::{
    Candidate, Cause, Departures, FlashHolding, Holding, Inventory, Leaving, Table, TableConfig,
    Victim,
};
pub use time::{Deadline, Now};
