//! Work that no request asks for. `upkeep` keeps the cache's promises. The `optimizer` only makes it
//! better and better known, so each of its jobs is behind a `fuse`.

mod costs;
mod fuse;
mod labelling;
mod optimizer;
pub mod upkeep;

pub use optimizer::Optimizer;
