//! The miss ratio that the traffic would have with more memory, or with less.
//!
//! Eviction is not LRU, so no one pass gives the whole curve. These are miniature simulations
//! (Waldspurger, Saemundsson, Ahmad and Park, ATC 2017): the `tap` picks a share of the keys by
//! their hash, and for each size a `miniature` with that share of the memory runs the store's own
//! eviction policy on them. The `simulator` lowers the share until the sample fits a fixed table
//! and a fixed amount of work, and the `tally` turns the misses into a curve.

mod event;
mod keys;
mod miniature;
mod scale;
mod simulator;
mod slots;
mod tally;
mod tap;

pub use scale::Reality;
pub use simulator::Simulator;
pub use tally::{CurvePoint, SizeCurve};
pub use tap::{Inbox, Tap};
