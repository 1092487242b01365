//! What the charts have in common.

use std::fmt;

pub const MARGIN: usize = 16;

/// Starts a chart. Its background is explicit, so that the text can be read on a dark page too.
pub fn open(
    f: &mut fmt::Formatter,
    (width, height): (usize, usize),
    title: &str,
    note: &str,
) -> fmt::Result {
    writeln!(
        f,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"
  viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" role="img">
<title>{title}</title>
<rect width="{width}" height="{height}" fill="white"/>
<text x="{MARGIN}" y="26" font-size="16" font-weight="bold">{title}</text>
<text x="{MARGIN}" y="44" fill="dimgray">{note}</text>"#
    )
}
