//! What every line of text has in common: its end, its limit and `noreply`.

use crate::constants::MAX_LINE_BYTES;
use crate::error::LINE_TOO_LONG;
use crate::{Command, Frame, Need, Refusal, Style, Words};

/// The first line with its ending, or else the refusal of one that has outgrown `limit`.
#[inline]
pub fn first_line(input: &[u8], limit: usize) -> Result<Result<&[u8], Frame<'_>>, Need> {
    match memchr::memchr(b'\n', &input[..input.len().min(limit + 1)]) {
        Some(end) => Ok(Ok(&input[..=end])),
        None if input.len() <= limit => Err(Need::Line { limit: limit + 1 }),
        None => {
            let error = (limit > MAX_LINE_BYTES).then_some(LINE_TOO_LONG);
            let refusal = Refusal { error, overlong: true, ..Refusal::hang_up() };
            Ok(Err(Frame::new(&[], Command::Refuse(refusal), Style::TEXT, limit + 1)))
        }
    }
}

/// The style of a command that takes `noreply`, which counts only as the last word.
pub fn style_of(words: Words) -> Style<'static> {
    Style::Text { noreply: words.ends_in(b"noreply") }
}
