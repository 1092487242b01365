//! The result of one case.

use super::grid::Case;
use crate::spread::median;

/// A ratio below this is a loss, and not noise.
pub const PAR: f64 = 0.95;

pub struct Cell {
    pub case: Case,
    /// The CPU ns a key of the two servers, in each round.
    pub rounds: Vec<[f64; 2]>,
}

impl Cell {
    pub fn ratios(&self) -> Vec<f64> {
        self.rounds.iter().map(|[first, second]| second / first).collect()
    }

    /// How many times less CPU the first server took.
    pub fn ratio(&self) -> f64 {
        median(self.ratios())
    }
}
