//! The operations, which all three protocols share.
//!
//! Each looks at the key's live item and says what it would do. If that is a change, it goes
//! through the one `gate`, which carries it out or refuses it, and reports it.

mod adjust;
mod change;
mod delete;
mod fetch;
mod findings;
mod gate;
mod hit;
mod idioms;
mod join;
mod output;
mod plain;
mod races;
mod reject;
pub mod replicated;
mod ruling;
mod sent;
mod uses;
mod write;

pub use adjust::{Adjust, Adjusted, Direction, adjust};
pub use change::Vivify;
pub use delete::{Delete, Deleted, delete};
pub use hit::{Fetch, Fetched, Hit, Miss, Recache};
pub use output::Output;
pub use plain::read;
pub use reject::{Rejection, reject, reject_flush};
pub use write::{Mode, Write, Written, write};
