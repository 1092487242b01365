//! A quick way through the two commonest requests, `get` and `set`, as clients really spell them.
//!
//! It refuses nothing, and leaves whatever it does not know to the full parser. The fuzzer checks
//! that the two never disagree.

use memglass_journal::MAX_KEY_LEN;
use memglass_store::{Fetch, Write, fits};

use crate::words::printable_len;
use crate::{Command, Frame, Style};

/// Enough for a flag, a length or a date, and too few to overflow.
const MAX_DIGITS: usize = 10;

/// `get KEY`.
#[inline(always)]
pub fn get(input: &[u8]) -> Option<Frame<'_>> {
    let (key, rest) = key(input.strip_prefix(b"get ")?)?;
    let len = input.len() - rest.strip_prefix(b"\r\n")?.len();
    Some(Frame::new(key, Command::Fetch(Fetch::default()), Style::Values { with_cas: false }, len))
}

/// `set KEY FLAGS EXPTIME LENGTH [noreply]`, with all of its value.
#[inline(always)]
pub fn set(input: &[u8], max_item_bytes: usize) -> Option<Frame<'_>> {
    let (key, rest) = key(input.strip_prefix(b"set ")?)?;
    let (flags, rest) = number(rest)?;
    let (exptime, rest) = number(rest)?;
    let (size, rest) = number(rest)?;
    let after_noreply = rest.strip_prefix(b" noreply");
    let start = input.len() - after_noreply.unwrap_or(rest).strip_prefix(b"\r\n")?.len();
    let (value, after) = input[start..].split_at_checked(size as usize)?;
    let len = input.len() - after.strip_prefix(b"\r\n")?.len();
    let write = Write { value, flags, exptime: exptime.into(), ..Write::default() };
    let style = Style::Text { noreply: after_noreply.is_some() };
    fits(max_item_bytes, key.len(), value.len(), flags)
        .then(|| Frame::new(key, Command::Write(write), style, len))
}

/// A key without control characters, and what follows it.
#[inline(always)]
fn key(input: &[u8]) -> Option<(&[u8], &[u8])> {
    let len = printable_len(&input[..input.len().min(MAX_KEY_LEN + 1)]);
    (1..=MAX_KEY_LEN).contains(&len).then(|| input.split_at(len))
}

/// The number after one space, and what follows it.
#[inline(always)]
fn number(input: &[u8]) -> Option<(u32, &[u8])> {
    let (input, mut value, mut len) = (input.strip_prefix(b" ")?, 0_u64, 0);
    while let Some(digit @ b'0'..=b'9') = input.get(len).filter(|_| len < MAX_DIGITS) {
        (value, len) = (value * 10 + u64::from(digit - b'0'), len + 1);
    }
    Some((value.try_into().ok().filter(|_| len > 0)?, &input[len..]))
}
