//! Keys drawn by popularity.

use fastrand::Rng;

const STRETCHES: usize = 1 << 18;

pub struct Zipf {
    cumulative_weights: Vec<f64>,
    total_weight: f64,
    /// The key at each of `STRETCHES` even steps of weight, so that a draw searches few.
    starts: Vec<u32>,
}

impl Zipf {
    pub fn new(keys: u32, exponent: f64) -> Self {
        let mut total_weight = 0.0;
        let cumulative_weights: Vec<_> = (1..=keys)
            .map(|rank| {
                total_weight += f64::from(rank).powf(-exponent);
                total_weight
            })
            .collect();
        let start = |stretch| {
            let point = stretch as f64 / STRETCHES as f64 * total_weight;
            cumulative_weights.partition_point(|&weight| weight < point) as u32
        };
        Self { starts: (0..=STRETCHES).map(start).collect(), cumulative_weights, total_weight }
    }

    pub fn draw(&self, rng: &mut Rng) -> u32 {
        let share = rng.f64();
        let stretch = (share * STRETCHES as f64) as usize;
        let (first, last) = (self.starts[stretch], self.starts[stretch + 1]);
        let weights = &self.cumulative_weights[first as usize..last as usize];
        first + weights.partition_point(|&weight| weight < share * self.total_weight) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zipf_draws_in_inverse_proportion_to_rank() {
        let (zipf, mut rng) = (Zipf::new(3, 1.0), Rng::with_seed(1));
        let mut counts = [0_u32; 3];
        for _ in 0..110_000 {
            counts[zipf.draw(&mut rng) as usize] += 1;
        }
        for (count, expected) in counts.into_iter().zip([60_000, 30_000, 20_000]) {
            assert!(count.abs_diff(expected) < 600, "{counts:?}");
        }
    }
}
