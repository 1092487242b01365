//! Pipelined requests, and the check of every byte that answers them. No I/O.

use anyhow::{Result, bail};

use super::item::{Item, KEY_BYTES};

/// More than the longest reply line: `VALUE`, a key, flags, a length and both line ends.
const LINE_BYTES: usize = 48;

/// memcached answers a few sets with this when writes outrun its eviction thread.
const REFUSED: &str = "SERVER_ERROR out of memory storing object\r\n";

enum Expected {
    /// Or nothing, which is a miss.
    Hit(Item, [u8; KEY_BYTES]),
    /// Or `REFUSED`.
    Stored,
    Line(&'static str),
}

#[derive(Default)]
pub struct Batch {
    /// The floor answers every key with item 0. Checking that costs the same as a real check,
    /// so the floor meets the same load as the others.
    canned: bool,
    requests: Vec<u8>,
    expected: Vec<Expected>,
    answered: usize,
    max_reply_bytes: usize,
    missed: Vec<Item>,
    refused: usize,
}

impl Batch {
    pub fn new(canned: bool) -> Self {
        Self { canned, ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.requests.clear();
        self.expected.clear();
        self.missed.clear();
        self.refused = 0;
        self.answered = 0;
        self.max_reply_bytes = 0;
    }

    pub fn get(&mut self, items: impl IntoIterator<Item = Item>) {
        self.requests.extend_from_slice(b"get");
        for item in items {
            let key = item.key();
            self.requests.push(b' ');
            self.requests.extend_from_slice(&key);
            self.max_reply_bytes += LINE_BYTES + item.value_bytes;
            self.expected.push(if self.canned {
                let canned = Item::new(0, item.value_bytes);
                Expected::Hit(canned, canned.key())
            } else {
                Expected::Hit(item, key)
            });
        }
        self.end_request(Expected::Line("END\r\n"));
    }

    pub fn set(&mut self, item: Item) {
        let mut length = itoa::Buffer::new();
        let length = length.format(item.value_bytes).as_bytes();
        for part in [b"set ", &item.key()[..], b" 0 0 ", length, b"\r\n", item.value()] {
            self.requests.extend_from_slice(part);
        }
        self.end_request(Expected::Stored);
    }

    pub fn flush_all(&mut self) {
        self.requests.extend_from_slice(b"flush_all");
        self.end_request(Expected::Line("OK\r\n"));
    }

    fn end_request(&mut self, reply: Expected) {
        self.requests.extend_from_slice(b"\r\n");
        self.expected.push(reply);
        self.max_reply_bytes += LINE_BYTES;
    }

    pub fn requests(&self) -> &[u8] {
        &self.requests
    }

    pub fn max_reply_bytes(&self) -> usize {
        self.max_reply_bytes
    }

    pub fn is_answered(&self) -> bool {
        self.answered == self.expected.len()
    }

    pub fn missed(&self) -> &[Item] {
        &self.missed
    }

    pub fn refused(&self) -> usize {
        self.refused
    }

    /// Checks the whole replies at the start of `input`, and returns their length.
    pub fn check(&mut self, input: &[u8]) -> Result<usize> {
        let mut rest = input;
        while let Some(expected) = self.expected.get(self.answered) {
            let verdict = match expected {
                Expected::Stored if rest.starts_with(b"SE") => {
                    check_line(rest, REFUSED)?.inspect(|_| self.refused += 1)
                }
                Expected::Stored => check_line(rest, "STORED\r\n")?,
                Expected::Line(line) => check_line(rest, line)?,
                Expected::Hit(item, key) => match begins_hit(rest, key) {
                    Some(true) => check_hit(rest, *item)?,
                    // Whatever is there instead must suit a later key or the `END`.
                    Some(false) => {
                        self.missed.push(*item);
                        Some(0)
                    }
                    None => None,
                },
            };
            let Some(length) = verdict else { break };
            rest = &rest[length..];
            self.answered += 1;
        }
        if self.is_answered() && !rest.is_empty() {
            bail!("got `{}` after the last reply", excerpt(rest));
        }
        Ok(input.len() - rest.len())
    }
}

// These three return `None` when more input is needed to tell.

fn check_line(input: &[u8], line: &str) -> Result<Option<usize>> {
    if input.starts_with(line.as_bytes()) {
        Ok(Some(line.len()))
    } else if line.as_bytes().starts_with(input) {
        Ok(None)
    } else {
        bail!("expected {}, got `{}`", line.trim_end(), excerpt(input))
    }
}

fn begins_hit(input: &[u8], key: &[u8; KEY_BYTES]) -> Option<bool> {
    match input.strip_prefix(b"VALUE ") {
        Some(rest) => rest.first_chunk().map(|found| found == key),
        None if b"VALUE ".starts_with(input) => None,
        None => Some(false),
    }
}

fn check_hit(input: &[u8], item: Item) -> Result<Option<usize>> {
    let mut length = itoa::Buffer::new();
    let length = length.format(item.value_bytes).as_bytes();
    let mut checked = "VALUE ".len() + KEY_BYTES;
    for part in [b" 0 ", length, b"\r\n", item.value(), b"\r\n"] {
        match input.get(checked..checked + part.len()) {
            Some(found) if found == part => checked += part.len(),
            Some(_) => bail!("wrong flags, length or value in `{}`", excerpt(input)),
            None => return Ok(None),
        }
    }
    Ok(Some(checked))
}

fn excerpt(input: &[u8]) -> impl std::fmt::Display {
    input[..input.len().min(80)].escape_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: Item = Item { id: 1, value_bytes: 30 };
    const B: Item = Item { id: 2, value_bytes: 30 };
    const END: &[u8] = b"END\r\n";

    fn get(items: &[Item]) -> Batch {
        let mut batch = Batch::default();
        batch.get(items.iter().copied());
        batch
    }

    #[test]
    fn replies_may_be_cut_anywhere() {
        let reply = [&B.hit(), END, REFUSED.as_bytes(), b"STORED\r\n"].concat();
        for cut in 0..reply.len() {
            let mut batch = get(&[A, B]);
            batch.set(A);
            batch.set(B);
            let checked = batch.check(&reply[..cut]).unwrap();
            assert!(!batch.is_answered());
            batch.check(&reply[checked..]).unwrap();
            assert!(batch.is_answered());
            assert_eq!(batch.missed(), [A]);
            assert_eq!(batch.refused(), 1);
        }
    }

    #[test]
    fn any_wrong_byte_is_an_error() {
        let reply = [&A.hit(), END].concat();
        for position in 0..reply.len() {
            let mut damaged = reply.clone();
            damaged[position] ^= 1;
            assert!(get(&[A]).check(&damaged).is_err(), "byte {position}");
        }
    }

    #[test]
    fn another_keys_value_is_an_error() {
        let reply = [b"VALUE ", &A.key()[..], b" 0 30\r\n", B.value(), b"\r\n", END].concat();
        assert!(get(&[A]).check(&reply).is_err());
    }

    #[test]
    fn a_reply_too_many_is_an_error() {
        assert!(get(&[A]).check(&[END, END].concat()).is_err());
    }
}
