//! The result of one case.

use super::grid::Case;
use crate::turns::Turns;

/// A ratio below this is a loss, and not noise.
pub const PAR: f64 = 0.95;

pub struct Cell {
    pub case: Case,
    pub turns: Turns,
}
