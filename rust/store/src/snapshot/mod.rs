//! The cache as a file, for a warm restart. docs/snapshot-format.md defines the format.

mod batches;
mod blocks;
mod format;
mod load;
mod restore;
mod save;

pub use format::{SNAPSHOT_MAGIC, SnapshotError};
pub use load::{Loaded, Loader};
pub use save::save;
