//! A sweep as an SVG grid of ratios, coloured by who wins.

use std::fmt;

use super::cell::{Cell, PAR};
use super::grid::size_label;
use crate::svg::{self, MARGIN};

const LEFT: usize = 150;
const TOP: usize = 80;
const COLUMN: usize = 62;
const ROW: usize = 24;

pub struct Chart<'a> {
    pub cells: &'a [Cell],
    pub names: [&'a str; 2],
}

impl fmt::Display for Chart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rows = distinct(self.cells.iter().map(|cell| &cell.case.row));
        let columns = distinct(self.cells.iter().filter_map(|cell| cell.case.column));
        let [first, second] = self.names;
        svg::open(
            f,
            ((LEFT + columns.len() * COLUMN + MARGIN).max(720), TOP + rows.len() * ROW + MARGIN),
            &format!("Times less server CPU: {first} against {second}"),
            &format!("By value size. Higher is better, and orange is below {PAR}."),
        )?;
        for (column, bytes) in columns.iter().enumerate() {
            let (x, y, label) = (LEFT + column * COLUMN + COLUMN / 2, TOP - 8, size_label(*bytes));
            writeln!(f, r#"<text x="{x}" y="{y}" text-anchor="middle">{label}</text>"#)?;
        }
        for (row, name) in rows.into_iter().enumerate() {
            let (x, top) = (LEFT - 8, TOP + row * ROW);
            writeln!(f, r#"<text x="{x}" y="{}" text-anchor="end">{name}</text>"#, top + 16)?;
            for cell in self.cells.iter().filter(|cell| cell.case.row == *name) {
                let column = columns.iter().position(|&bytes| Some(bytes) == cell.case.column);
                // A case that is not by size takes the whole row.
                let (first, span) = column.map_or((0, columns.len().max(1)), |column| (column, 1));
                tile(f, (LEFT + first * COLUMN, top), span * COLUMN, cell.turns.ratio())?;
            }
        }
        writeln!(f, "</svg>")
    }
}

fn tile(
    f: &mut fmt::Formatter,
    (left, top): (usize, usize),
    room: usize,
    ratio: f64,
) -> fmt::Result {
    let colour = if ratio < PAR { "darkorange" } else { "teal" };
    // As strong for half as for twice, and never too dark to read.
    let opacity = (0.1 + 0.35 * ratio.log2().abs()).min(0.65);
    let (width, height, x, y) = (room - 2, ROW - 2, left + room / 2, top + 16);
    writeln!(
        f,
        r#"<rect x="{left}" y="{top}" width="{width}" height="{height}" fill="{colour}" fill-opacity="{opacity:.2}"/>
<text x="{x}" y="{y}" text-anchor="middle">{ratio:.2}</text>"#
    )
}

fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for one in all {
        if !distinct.contains(&one) {
            distinct.push(one);
        }
    }
    distinct
}
