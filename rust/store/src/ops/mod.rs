//! The operations, which all three protocols share. Each rule and its audit stand once, here.

mod adjust;
mod attempt;
mod delete;
mod fetch;
mod findings;
mod flush;
mod scan;
mod write;

pub use adjust::{Adjust, Adjusted, Direction};
pub use attempt::Rejection;
pub use delete::{Delete, Deleted};
pub use fetch::{Fetch, Fetched, Hit, Miss, Recache};
pub use scan::Cursor;
pub use write::{Mode, Write, Written};

/// What to create if the key is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vivify {
    pub exptime: i64,
    pub binary_key: bool,
}
