//! Markdown tables that also read well in a terminal.

use std::fmt;

pub struct Table<const COLUMNS: usize> {
    /// This many columns hold names and are aligned left. The rest hold figures.
    name_columns: usize,
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(name_columns: usize, headings: [&str; COLUMNS]) -> Self {
        Self { name_columns, rows: vec![headings.map(String::from)] }
    }

    pub fn push(&mut self, row: [String; COLUMNS]) {
        self.rows.push(row);
    }
}

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        for (number, row) in self.rows.iter().enumerate() {
            for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
                if column < self.name_columns {
                    write!(f, "| {cell:<width$} ")?;
                } else {
                    write!(f, "| {cell:>width$} ")?;
                }
            }
            writeln!(f, "|")?;
            if number == 0 {
                for (column, width) in widths.into_iter().enumerate() {
                    let end = if column < self.name_columns { '-' } else { ':' };
                    write!(f, "|{}{end}", "-".repeat(width + 1))?;
                }
                writeln!(f, "|")?;
            }
        }
        Ok(())
    }
}

/// Rounds to a whole number, with commas between the thousands.
pub fn grouped(number: impl Into<f64>) -> String {
    let mut text = format!("{:.0}", number.into());
    for position in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_go_left_and_figures_right() {
        let mut table = Table::new(1, ["Name", "Items"]);
        table.push(["a".into(), grouped(1_234_567)]);
        table.push(["b".into(), grouped(123.4)]);
        let expected = "\
            | Name |     Items |\n\
            |------|----------:|\n\
            | a    | 1,234,567 |\n\
            | b    |       123 |\n";
        assert_eq!(table.to_string(), expected);
    }
}
