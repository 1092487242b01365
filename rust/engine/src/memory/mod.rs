//! Raw memory: the pages that items live in.

#[allow(unsafe_code)]
mod arena;
#[allow(unsafe_code)]
mod lines;
#[allow(unsafe_code)]
mod linux;
mod pages;
mod pool;
mod upload;

pub use arena::{PAGE_BYTES, Page};
pub use lines::{Lines, prefetch};
pub use pages::{Pages, Pieces, Value};
pub use pool::Pool;
pub use upload::Upload;
