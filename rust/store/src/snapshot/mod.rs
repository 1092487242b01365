//! The cache as a file, for a warm restart. docs/snapshot-format.md defines the format.

mod batches;
mod blocks;
mod format;
mod load;
mod records;
mod restore;
mod save;

pub use format::{Entry, Preamble, SNAPSHOT_MAGIC, SnapshotError};
pub use load::{Loaded, Loader};
pub use records::{
    SavedWriters, adopt_flash, schedule_flush, skip_tokens, write_item, write_opening,
};
pub use restore::insist_on_compressing;
pub use save::save;
