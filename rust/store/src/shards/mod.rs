//! The shards' locks, and what spans shards: flushes, and debts to the pool or to a cap.
//!
//! Whatever holds more than one lock takes them all, in order, so nothing can deadlock.

mod debts;
mod flushes;
mod flushing;
mod locks;

pub use locks::{AllShards, Overdraft, Shards};
