//! Which item goes first: the one that promises the fewest hits for its bytes and time.
//!
//! This follows LHD (Beckmann, Chen and Cidon, NSDI 2018). Items that are alike form a `cohort`.
//! The `learner` counts at which idle ages each cohort's items are hit, and the `model` that all
//! shards share turns that into a rank for any item. Each shard's `policy` keeps the logical clock
//! that ages are counted on, and the threshold under which its items are evicted. Items of
//! `small_families` stay for as long as LRU would keep them, whatever their rank. Nothing here
//! knows where an item lies: the table samples its items and sweeps over them.

mod cohort;
mod learner;
mod market;
mod model;
mod policy;
mod small_families;

pub use cohort::{Profile, Recency};
pub use market::{EPOCHS_PER_TURNOVER, Market};
pub use model::Model;
pub use policy::{Policy, Sampled};
pub use small_families::{ByFamily, SmallFamilies, small_among};
