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

#[cfg(test)]
mod tests {
    use crate::Parser;

    const PARSER: Parser =
        Parser { max_item_bytes: 400, paged_bytes: 0, binary: false, awaiting_login: false };

    fn is_taken(request: &[u8]) -> bool {
        let agree = |frame| assert_eq!(Ok(frame), PARSER.parse(request));
        PARSER.parse_common(request, agree).is_some()
    }

    #[test]
    fn takes_what_clients_send() {
        let longest = "k".repeat(250);
        for request in [
            "get k\r\n",
            "get café:1\r\nget j\r\n",
            &format!("get {longest}\r\n"),
            "set k 0 0 0\r\n\r\n",
            "set noreply 4294967295 1893456000 4 noreply\r\n\r\n\r\n\r\nget k\r\n",
            &format!("set {longest} 0 007 91\r\n{}\r\n", "v".repeat(91)),
        ] {
            assert!(is_taken(request.as_bytes()), "{request:?}");
        }
    }

    #[test]
    fn leaves_all_else() {
        let (longest, overlong) = ("k".repeat(250), "k".repeat(251));
        for request in [
            "get k\r",
            "get k\n",
            "get \r\n",
            "get k j\r\n",
            "get k\tj\r\n",
            &format!("get {overlong}\r\n"),
            "set k 0 0 2\r\n12\r",
            "set k 0 0 2\r\n123\r\n",
            "set k 0 -1 2\r\n12\r\n",
            "set k 0 0  2\r\n12\r\n",
            "set k 0 0 2 2\r\n12\r\n",
            "set k 4294967296 0 2\r\n12\r\n",
            "set k 0 99999999999999999999 2\r\n12\r\n",
            &format!("set {longest} 0 0 92\r\n{}\r\n", "v".repeat(92)),
        ] {
            assert!(!is_taken(request.as_bytes()), "{request:?}");
        }
    }
}
