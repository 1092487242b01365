//! Compressing cold values in place of evicting them, after zExpander (Wu and others, EuroSys 2016).
//!
//! While memory is nearly full, the `compressor` copies values out of the shards, compresses them
//! with no lock held, and puts back those that have not changed meanwhile. The `library` has the
//! dictionaries, and trains them on what `sampling` finds, when the `trends` call for it.
//! If all this falls behind, writes evict
//! as they otherwise would.

mod compressor;
mod library;
mod sampling;
mod tables;
mod trends;

pub use compressor::Compressor;
pub use library::LibraryStats;
pub use tables::Tables;
