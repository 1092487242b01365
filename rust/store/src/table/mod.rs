//! One shard's items: where they lie, how they are found, and which goes first.

mod attachments;
mod backlog;
mod candidate;
mod class;
mod family_hand;
mod hand;
mod handle;
mod header;
mod heap;
mod index;
mod inventory;
mod item;
mod layout;
mod ledger;
mod replica;
mod signposts;
mod slabs;
#[expect(clippy::module_inception, reason = "the other modules are its private parts")]
mod table;

pub use candidate::{Candidate, Form};
pub use class::{CLASS_COUNT, Class};
pub use handle::Handle;
pub use header::{Header, Mark, Marks};
pub use index::{BUCKETS_PER_SEGMENT, bucket_address};
pub use inventory::Inventory;
pub use item::Item;
pub use layout::{Layout, fits};
pub use replica::Replica;
pub use signposts::Signposts;
pub use slabs::Slabs;
pub use table::Table;
