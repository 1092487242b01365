//! The rounds of a speed comparison, and their medians as a table.

use super::generator::Round;
use crate::spread;
use crate::table::{Table, grouped};
use crate::template::FLOOR;

/// One server on one workload.
pub struct Series {
    pub server: String,
    pub rounds: Vec<Round>,
}

pub struct Comparison {
    pub workload: &'static str,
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
        spread::median(self.figures(figure))
    }

    fn figures(&self, figure: fn(&Round) -> f64) -> Vec<f64> {
        self.rounds.iter().map(figure).collect()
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
        let floor = series.iter().find(|one| one.server == FLOOR);
        for one in series {
            let times =
                |other: &Series| format!("{:.2}", one.cpu_ns_per_key() / other.cpu_ns_per_key());
            let hit_ratio = one.median(|round| round.hit_ratio);
            table.push([
                workload.to_string(),
                one.server.clone(),
                grouped(one.cpu_ns_per_key()),
                spread::range(&one.figures(|round| round.cpu_ns_per_key), grouped),
                times(&series[0]),
                floor.map(times).unwrap_or_default(),
                grouped(one.median(|round| round.keys_per_second)),
                grouped(one.median(|round| round.p99_us)),
                format!("{:.0}%", 100.0 * one.median(|round| round.busy)),
                if hit_ratio.is_nan() {
                    String::new()
                } else {
                    format!("{:.1}%", 100.0 * hit_ratio)
                },
                grouped(one.median(|round| round.peak_resident_mib)),
            ]);
        }
    }
    table
}
