//! What the server counts as it runs. `stats` turns it into reports.

mod meter;
mod prefixes;
mod sampler;

pub use meter::{ClassCount, Count, Meter, Meters, Totals};
pub use prefixes::{PrefixCount, Prefixes};
