//! The miss ratio that the traffic would have with more memory, or with less.
//!
//! Eviction is not LRU, so no one pass gives the whole curve. These are miniature simulations
//! (Waldspurger, Saemundsson, Ahmad and Park, ATC 2017): the `sampler` picks a share of the keys by
//! their hash, and for each size a `miniature` with that share of the memory runs the store's own
//! eviction policy on them. The `simulator` lowers the share until the sample fits a fixed table
//! and a fixed amount of work, and its `misses` give the curve.

mod event;
mod keys;
mod miniature;
mod misses;
mod sampler;
mod scale;
mod simulator;
mod slots;

pub use misses::{CurvePoint, SizeCurve};
pub use sampler::Sampler;
pub use scale::CacheContents;
pub use simulator::Simulator;
