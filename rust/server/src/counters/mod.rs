//! What the server counts as it runs. `stats` turns it into reports.

mod meter;
mod prefixes;
mod recent;
mod sampler;

pub use meter::{Asker, ClassCount, Count, Meter, Meters, Totals};
pub use prefixes::{PrefixCount, Prefixes};
