//! The check of every byte of one reply. Each function returns `None` if it needs more input.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::item::Item;

/// memcached answers a few sets with this when writes outrun its eviction thread.
pub const REFUSED: &str = "SERVER_ERROR out of memory storing object\r\n";

pub const BINARY_HEADER_BYTES: usize = 24;
pub const BINARY_GET: u8 = 0;
pub const BINARY_SET: u8 = 1;

pub enum Expected {
    /// Or nothing, which is a miss. The range is where its key stands in the requests.
    TextHit(Item, Range<usize>),
    MetaHit(Item),
    BinaryHit(Item),
    /// This line, or [`REFUSED`].
    Stored(&'static str),
    BinaryStored,
    Line(&'static str),
    /// The first line, or the second if the key is absent.
    Either(&'static str, &'static str),
    Number,
}

pub enum Outcome {
    AsHoped,
    Missed(Item),
    Refused,
}

impl Expected {
    /// The length and the meaning of the reply that `input` starts with.
    pub fn check(&self, input: &[u8], requests: &[u8]) -> Result<Option<(usize, Outcome)>> {
        let (length, outcome) = match *self {
            Self::TextHit(ref item, ref key) => {
                match begins_text_hit(input, &requests[key.clone()]) {
                    Some(true) => (text_hit(input, item, key.len())?, Outcome::AsHoped),
                    // Whatever is there instead must suit a later key or the `END`.
                    Some(false) => (Some(0), Outcome::Missed(*item)),
                    None => return Ok(None),
                }
            }
            Self::MetaHit(item) if input.starts_with(b"E") => {
                (line(input, "EN\r\n")?, Outcome::Missed(item))
            }
            Self::MetaHit(ref item) => (meta_hit(input, item)?, Outcome::AsHoped),
            Self::BinaryHit(item) => return binary(input, BINARY_GET, Some(item)),
            Self::BinaryStored => return binary(input, BINARY_SET, None),
            Self::Stored(stored) => match input {
                [] | [_] => return Ok(None),
                [b'S', b'E', ..] => (line(input, REFUSED)?, Outcome::Refused),
                _ => (line(input, stored)?, Outcome::AsHoped),
            },
            Self::Either(_, absent) if input.first() == absent.as_bytes().first() => {
                (line(input, absent)?, Outcome::AsHoped)
            }
            Self::Line(text) | Self::Either(text, _) => (line(input, text)?, Outcome::AsHoped),
            Self::Number => (number(input)?, Outcome::AsHoped),
        };
        Ok(length.map(|length| (length, outcome)))
    }
}

fn line(input: &[u8], line: &str) -> Result<Option<usize>> {
    if input.starts_with(line.as_bytes()) {
        Ok(Some(line.len()))
    } else if line.as_bytes().starts_with(input) {
        Ok(None)
    } else if input.starts_with(b"SERVER_ERROR object too large") {
        bail!("a value is over the server's item limit: add `-I {{item}}m` to its command")
    } else {
        bail!("expected {}, got `{}`", line.trim_end(), excerpt(input))
    }
}

fn number(input: &[u8]) -> Result<Option<usize>> {
    let digits = input.iter().take_while(|byte| byte.is_ascii_digit()).count();
    ensure!(digits > 0 || input.is_empty(), "expected a number, got `{}`", excerpt(input));
    Ok(line(&input[digits..], "\r\n")?.map(|end| digits + end))
}

fn begins_text_hit(input: &[u8], key: &[u8]) -> Option<bool> {
    match input.strip_prefix(b"VALUE ") {
        Some(rest) => match rest.split_at_checked(key.len()) {
            Some((found, [next, ..])) => Some(found == key && *next == b' '),
            _ => (!key.starts_with(rest)).then_some(false),
        },
        None if b"VALUE ".starts_with(input) => None,
        None => Some(false),
    }
}

fn text_hit(input: &[u8], item: &Item, key_bytes: usize) -> Result<Option<usize>> {
    let mut flags = itoa::Buffer::new();
    hit(input, "VALUE ".len() + key_bytes + 1, flags.format(item.key.flags_and_ttl().0), item)
}

fn meta_hit(input: &[u8], item: &Item) -> Result<Option<usize>> {
    hit(input, 0, "VA", item)
}

/// Checks, from `start` on, for `lead`, the value's length, and the value on a line of its own.
fn hit(input: &[u8], mut start: usize, lead: &str, item: &Item) -> Result<Option<usize>> {
    let mut length = itoa::Buffer::new();
    for part in [lead.as_bytes(), b" ", length.format(item.value_bytes()).as_bytes(), b"\r\n"] {
        let Some(found) = input.get(start..start + part.len()) else { return Ok(None) };
        ensure!(found == part, "wrong flags or length in `{}`", excerpt(input));
        start += part.len();
    }
    let end = start + item.value_bytes();
    let Some(line_end) = input.get(end..end + 2) else { return Ok(None) };
    let is_right = item.is_value(&input[start..end]) && line_end == b"\r\n";
    ensure!(is_right, "wrong value in `{}`", excerpt(input));
    Ok(Some(end + 2))
}

fn binary(input: &[u8], opcode: u8, wanted: Option<Item>) -> Result<Option<(usize, Outcome)>> {
    const NOT_FOUND: u16 = 0x01;
    const OUT_OF_MEMORY: u16 = 0x82;
    let Some((header, rest)) = input.split_first_chunk::<BINARY_HEADER_BYTES>() else {
        return Ok(None);
    };
    ensure!(header[..2] == [0x81, opcode], "not the binary reply expected: `{}`", excerpt(input));
    let body_bytes = u32::from_be_bytes([header[8], header[9], header[10], header[11]]) as usize;
    let Some(body) = rest.get(..body_bytes) else { return Ok(None) };
    let is_value =
        |item: Item, value: &[u8]| value.len() == item.value_bytes() && item.is_value(value);
    let outcome = match (u16::from_be_bytes([header[6], header[7]]), wanted) {
        (0, Some(item)) => {
            let value = body.strip_prefix(&[0; 4]);
            value.is_some_and(|value| is_value(item, value)).then_some(Outcome::AsHoped)
        }
        (0, None) => body.is_empty().then_some(Outcome::AsHoped),
        (NOT_FOUND, Some(item)) => Some(Outcome::Missed(item)),
        (OUT_OF_MEMORY, None) => Some(Outcome::Refused),
        _ => None,
    };
    let outcome =
        outcome.with_context(|| format!("wrong status or value in `{}`", excerpt(input)))?;
    Ok(Some((BINARY_HEADER_BYTES + body_bytes, outcome)))
}

pub fn excerpt(input: &[u8]) -> impl std::fmt::Display {
    input[..input.len().min(80)].escape_ascii()
}
