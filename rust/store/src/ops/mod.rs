//! The operations, which all three protocols share.
//!
//! Each looks at the key's live item and says what it would do, and one of the shard's gates does
//! it. What takes as long as a value is, such as decompressing, is done here with the lock let go.

mod adjust;
mod delete;
mod join;
mod read;
mod reject;
mod write;

pub use adjust::{Adjust, Adjusted, Direction, adjust};
pub use delete::{Delete, Deleted, delete};
pub use read::read;
pub use reject::{Rejection, reject};
pub use write::{Mode, Write, Written, write};
