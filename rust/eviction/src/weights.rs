//! What a miss of each family costs, as a factor on its hits.
//!
//! The cost is the time from a miss to its fill. Such times are noisy, so a family counts as usual
//! unless it is clearly dearer or cheaper than most, and the factor is damped and bounded.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use memglass_families::FamilyId;

use crate::cohort::{OCTAVE, Rank, log2};

/// A quicker fill is mostly the time of its own requests.
const LEAST_MS: f32 = 2.0;
/// Costs within this of the usual one are as good as equal.
const TOLERANCE: Rank = OCTAVE;
/// Beyond that, hits are multiplied by this power of the cost. The full cost would save a little
/// more time, for many more misses.
const EXPONENT: (Rank, Rank) = (3, 4);
const MAX_WEIGHT: Rank = 4 * OCTAVE;

/// What it takes to rebuild one of a family's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// A typical time, and how many fills the family has had.
    Fill { ms: f32, fills: u64 },
    /// Nothing can.
    Irreplaceable,
}

/// What is added to the rank of each family's items.
pub struct Weights([AtomicI32; FamilyId::COUNT]);

impl Default for Weights {
    fn default() -> Self {
        Self([const { AtomicI32::new(0) }; _])
    }
}

impl Weights {
    #[inline(always)]
    pub(crate) fn of(&self, family: FamilyId) -> Rank {
        self.0[family.index()].load(Relaxed)
    }

    /// A family whose cost is not given counts as usual.
    pub fn update(&self, costs: &[(FamilyId, Cost)]) {
        let (mut weights, usual) = ([0; FamilyId::COUNT], usual(costs));
        for &(family, cost) in costs {
            weights[family.index()] = match cost {
                Cost::Irreplaceable => MAX_WEIGHT,
                Cost::Fill { ms, .. } => {
                    let difference = level(ms) - usual;
                    let clear = difference - difference.clamp(-TOLERANCE, TOLERANCE);
                    (clear * EXPONENT.0 / EXPONENT.1).clamp(-MAX_WEIGHT, MAX_WEIGHT)
                }
            };
        }
        self.0.iter().zip(weights).for_each(|(cell, weight)| cell.store(weight, Relaxed));
    }
}

fn level(ms: f32) -> Rank {
    log2(ms.max(LEAST_MS))
}

/// The mean level of all fills.
fn usual(costs: &[(FamilyId, Cost)]) -> Rank {
    let (mut sum, mut count) = (0.0, 0.0);
    for (_, cost) in costs {
        if let &Cost::Fill { ms, fills } = cost {
            sum += f64::from(level(ms)) * fills as f64;
            count += fills as f64;
        }
    }
    (sum / count) as Rank
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weigh<const N: usize>(times_and_fills: [(f32, u64); N]) -> [Rank; N] {
        let ids: [_; N] = std::array::from_fn(FamilyId::from_index);
        let costs = times_and_fills.map(|(ms, fills)| Cost::Fill { ms, fills });
        let weights = Weights::default();
        weights.update(&ids.into_iter().zip(costs).collect::<Vec<_>>());
        ids.map(|id| weights.of(id))
    }

    #[test]
    fn times_that_are_alike_or_tiny_change_nothing() {
        assert_eq!(weigh([(70.0, 500), (100.0, 300), (150.0, 200)]), [0; 3]);
        assert_eq!(weigh([(0.1, 500), (1.0, 300), (3.0, 200)]), [0; 3]);
    }

    #[test]
    fn dearer_families_weigh_more_up_to_a_limit() {
        let [cheap, middling, dear] = weigh([(1.0, 700), (20.0, 250), (60_000.0, 50)]);
        assert!(cheap <= 0 && (1..MAX_WEIGHT).contains(&middling));
        assert_eq!(dear, MAX_WEIGHT);
    }
}
