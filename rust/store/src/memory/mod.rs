//! Raw memory: the pages that items live in. Every `unsafe` of the store is in this module.

#[allow(unsafe_code)]
mod arena;
#[allow(unsafe_code)]
mod lines;
mod pages;
mod pool;
mod upload;

pub use arena::{PAGE_BYTES, Page};
pub use lines::{Lines, prefetch, prefetch_whole};
pub use pages::{Pages, Pieces, Value};
pub use pool::Pool;
pub use upload::Upload;
