//! The sizes of values, as functions of their keys.

/// A fraction from 0 to 1 that a key always gets, and that says nothing of its popularity.
pub fn fraction(id: u32) -> f64 {
    fastrand::Rng::with_seed(id.into()).fork().f64()
}

/// Sizes of which as many lie between 100 and 200 as between 1,000 and 2,000.
pub fn log_uniform(least: usize, most: usize) -> impl Fn(u32) -> usize {
    move |id| (least as f64 * (most as f64 / least as f64).powf(fraction(id))) as usize
}
