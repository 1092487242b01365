//! Which item goes first: the one that promises the fewest hits for its bytes and time.
//!
//! This follows LHD (Beckmann, Chen and Cidon, NSDI 2018). Items that are alike form a `cohort`,
//! whose `lifetimes` tell at which ages its items are hit. The `model` that all shards share turns
//! that into a rank for any item, with `weights` for what its miss would cost.
//! Each shard's `policy` keeps the logical clock that ages are counted
//! on, and the threshold under which its `hand` takes items. Items of `small_families` stay for as
//! long as LRU would keep them, whatever their rank.
//!
//! Nothing here knows how an item is stored. The engine and the size estimate both run it.

#![forbid(unsafe_code)]

mod cohort;
mod coordinator;
mod hand;
mod lifetimes;
mod model;
mod newcomers;
mod policy;
mod quotas;
mod sample;
mod small_families;
mod weights;

pub use cohort::{OCTAVE, Profile, Rank, Recency, Resident};
pub use coordinator::{Coordinator, EPOCHS_PER_TURNOVER};
pub use hand::{Hand, Items};
pub use model::{Eviction, Model};
pub use policy::Policy;
pub use quotas::{Debt, Quotas};
pub use small_families::{ByFamily, small_among};
pub use weights::{Cost, Weights};
