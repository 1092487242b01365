//! The rounds of a speed comparison, and their medians as a table.

use crate::table::{Table, grouped};

#[derive(Default)]
pub struct Round {
    pub cpu_ns_per_key: f64,
    pub keys_per_second: f64,
    pub p99_us: f64,
    /// The share of its core that the server used. Well under 1, the load was the limit.
    pub busy: f64,
    pub hit_ratio: f64,
    pub peak_resident_mib: f64,
}

/// One server on one workload.
pub struct Series {
    pub server: String,
    pub rounds: Vec<Round>,
}

pub struct Comparison {
    pub workload: &'static str,
    /// The floor is last.
    pub series: Vec<Series>,
}

impl Series {
    pub fn new(server: &str) -> Self {
        Self { server: server.into(), rounds: Vec::new() }
    }

    pub fn cpu_ns_per_key(&self) -> f64 {
        self.median(|round| round.cpu_ns_per_key)
    }

    fn median(&self, figure: fn(&Round) -> f64) -> f64 {
        let sorted = self.sorted(figure);
        f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
    }

    fn sorted(&self, figure: fn(&Round) -> f64) -> Vec<f64> {
        let mut figures: Vec<_> = self.rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures
    }
}

pub fn table(comparisons: &[Comparison]) -> Table<11> {
    let against_first = format!("× {}", comparisons[0].series[0].server);
    let mut table = Table::new(
        2,
        [
            "Workload",
            "Server",
            "CPU ns/key",
            "Range",
            &against_first,
            "× floor",
            "Keys/s",
            "p99 µs",
            "Busy",
            "Hits",
            "Peak MiB",
        ],
    );
    for Comparison { workload, series } in comparisons {
        let (first, floor) = (&series[0], &series[series.len() - 1]);
        for one in series {
            let costs = one.sorted(|round| round.cpu_ns_per_key);
            table.push([
                workload.to_string(),
                one.server.clone(),
                grouped(one.cpu_ns_per_key()),
                format!("{}-{}", grouped(costs[0]), grouped(costs[costs.len() - 1])),
                format!("{:.2}", one.cpu_ns_per_key() / first.cpu_ns_per_key()),
                format!("{:.2}", one.cpu_ns_per_key() / floor.cpu_ns_per_key()),
                grouped(one.median(|round| round.keys_per_second)),
                grouped(one.median(|round| round.p99_us)),
                format!("{:.0}%", 100.0 * one.median(|round| round.busy)),
                format!("{:.0}%", 100.0 * one.median(|round| round.hit_ratio)),
                grouped(one.median(|round| round.peak_resident_mib)),
            ]);
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn median_of(costs: &[f64]) -> f64 {
        let round = |&cpu_ns_per_key| Round { cpu_ns_per_key, ..Round::default() };
        Series { server: String::new(), rounds: costs.iter().map(round).collect() }.cpu_ns_per_key()
    }

    #[test]
    fn the_median_ignores_a_disturbed_round() {
        assert_eq!(median_of(&[900.0, 100.0, 110.0]), 110.0);
        assert_eq!(median_of(&[900.0, 100.0, 110.0, 120.0]), 115.0);
    }
}
