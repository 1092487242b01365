//! The fills under way, by key.
//!
//! A miss begins a load, and the write that answers it is a fill. Counting both for each key gives
//! the lease of Nishtala and others (NSDI 2013) without its token, so it works whichever
//! connections carry them. A key has its `loads` in a bounded `table` until every miss is answered.
//! The `times` that fills take set each family's `paces`.

mod loads;
mod moment;
mod paces;
mod table;
mod times;
mod tracker;

pub use loads::{Answer, Crowd, Loads, Phase, Rival};
pub use paces::Paces;
pub use times::FillTimes;
pub use tracker::{Fills, Load};
