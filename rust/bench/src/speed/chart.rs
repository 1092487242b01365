//! A speed comparison as an SVG bar chart.

use std::fmt;

use super::report::{Comparison, Series};
use crate::svg::{self, MARGIN};
use crate::table::grouped;
use crate::template::{FLOOR, MEMGLASS};

const WIDTH: usize = 720;
const ROW: usize = 20;
const BARS_LEFT: usize = 170;
const LONGEST_BAR: f64 = 450.0;

pub struct Chart<'a>(pub &'a [Comparison]);

impl fmt::Display for Chart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rows: usize = self.0.iter().map(|comparison| comparison.series.len() + 2).sum();
        let height = (rows + 3) * ROW;
        let title = "Server CPU time per key: shorter is better";
        svg::open(f, (WIDTH, height), title, "Each workload has its own scale, from zero.")?;
        let mut y = 2 * ROW;
        for Comparison { workload, series } in self.0 {
            y += 2 * ROW;
            writeln!(f, r#"<text x="{MARGIN}" y="{y}" font-weight="bold">{workload}</text>"#)?;
            let highest = series.iter().map(Series::cpu_ns_per_key).fold(0.0, f64::max);
            for one in series {
                y += ROW;
                bar(f, one, y, (LONGEST_BAR * one.cpu_ns_per_key() / highest) as usize)?;
            }
        }
        writeln!(f, "</svg>")
    }
}

fn bar(f: &mut fmt::Formatter, series: &Series, baseline: usize, length: usize) -> fmt::Result {
    let name = series.server.as_str();
    let colour = match name {
        MEMGLASS => "teal",
        FLOOR => "lightgray",
        _ => "slategray",
    };
    let (top, name_right, figure_left) = (baseline - 12, BARS_LEFT - 8, BARS_LEFT + length + 6);
    let figure = grouped(series.cpu_ns_per_key());
    writeln!(
        f,
        r#"<text x="{name_right}" y="{baseline}" text-anchor="end">{name}</text>
<rect x="{BARS_LEFT}" y="{top}" width="{length}" height="15" fill="{colour}"/>
<text x="{figure_left}" y="{baseline}">{figure} ns</text>"#
    )
}
