//! Where items live: pages from one pool, cut into chunks, found through an index.

mod class;
mod header;
mod index;
mod item;
#[allow(unsafe_code)]
mod pool;
mod slabs;

pub use class::{CLASS_COUNT, Class};
pub(crate) use header::{Header, Mark};
pub(crate) use index::{BUCKETS_PER_SEGMENT, Index};
pub use item::Item;
pub(crate) use item::Layout;
pub(crate) use pool::{Lines, PAGE_BYTES, Page, Pool, prefetch};
pub(crate) use slabs::{Handle, Slabs};
