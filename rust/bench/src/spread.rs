//! The middle and the ends of repeated measurements.

/// There must be a figure.
pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2])
}

/// The least and the greatest figure, each written by `show`.
pub fn range(figures: &[f64], show: impl Fn(f64) -> String) -> String {
    let end = |pick: fn(f64, f64) -> f64| show(figures.iter().copied().fold(f64::NAN, pick));
    format!("{}-{}", end(f64::min), end(f64::max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_a_disturbed_round_and_the_range_shows_it() {
        assert_eq!(median(vec![900.0, 100.0, 110.0]), 110.0);
        assert_eq!(median(vec![900.0, 100.0, 110.0, 120.0]), 115.0);
        assert_eq!(range(&[900.0, 100.0, 110.0], |figure| figure.to_string()), "100-900");
    }
}
