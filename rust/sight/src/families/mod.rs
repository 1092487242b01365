//! A shard's side of key families: naming the family of a key, and counting by family.
//!
//! `memglass-families` does the learning, on keys that the store brings it from here.

mod checkup;
mod classifier;
mod counters;
mod loading;
mod writers;

pub use checkup::{Checkup, FamilyFinding};
pub use classifier::Classifier;
pub use counters::{CountersByFamily, FamilyCounters, FamilyStats};
pub use loading::Loading;
pub use writers::MainWriters;
