//! Pipelined requests, and what has become of them. No I/O.

use std::ops::Range;

use anyhow::{Result, bail};

use super::item::{APPENDIX, Item};
use super::key::KEY_BYTES;
use super::reply::{BINARY_GET, BINARY_HEADER_BYTES, BINARY_SET, Expected, Outcome, excerpt};

/// More than a reply takes beside its key and value.
const LINE_BYTES: usize = 64;
const MAX_KEY_BYTES: usize = 250;

/// How gets and sets are spoken. All other requests are text, and only text has shaped keys.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Protocol {
    #[default]
    Text,
    Meta,
    Binary,
    /// Text, to the floor, which answers every key with item 0. Asking for that costs the same as a
    /// real request, so the floor meets the same load as the others.
    Canned,
}

#[derive(Default)]
pub struct Batch {
    protocol: Protocol,
    stamps: fastrand::Rng,
    requests: Vec<u8>,
    expected: Vec<Expected>,
    answered: usize,
    max_reply_bytes: usize,
    missed: Vec<Item>,
    refused: usize,
}

impl Batch {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.requests.clear();
        self.expected.clear();
        self.missed.clear();
        self.refused = 0;
        self.answered = 0;
        self.max_reply_bytes = 0;
    }

    /// One request in the text protocol, and one for each item in the others.
    pub fn get(&mut self, items: impl IntoIterator<Item = Item>) {
        let is_text = matches!(self.protocol, Protocol::Text | Protocol::Canned);
        if is_text {
            self.write([b"get"]);
        }
        for item in items {
            let reply = match self.protocol {
                Protocol::Text => Expected::TextHit(item, self.write_key(b" ", item)),
                Protocol::Canned => {
                    let canned = Item::new(0, item.value_bytes());
                    Expected::TextHit(canned, self.write_key(b" ", canned))
                }
                Protocol::Meta => {
                    self.write_key(b"mg ", item);
                    self.write([b" v\r\n"]);
                    Expected::MetaHit(item)
                }
                Protocol::Binary => {
                    self.write_key(&binary_header(BINARY_GET, 0, 0), item);
                    Expected::BinaryHit(item)
                }
            };
            self.max_reply_bytes += MAX_KEY_BYTES + item.value_bytes();
            self.expect(reply);
        }
        if is_text {
            self.end_line(Expected::Line("END\r\n"));
        }
    }

    /// A get that must miss.
    pub fn get_absent(&mut self, item: Item) {
        self.write_key(b"get ", item);
        self.end_line(Expected::Line("END\r\n"));
    }

    pub fn set(&mut self, item: Item) {
        let (flags, ttl) = item.key.flags_and_ttl();
        match self.protocol {
            Protocol::Text | Protocol::Canned => {
                self.write_key(b"set ", item);
                self.write_numbers([flags as usize, ttl as usize, item.value_bytes()]);
            }
            Protocol::Meta => {
                self.write_key(b"ms ", item);
                self.write_numbers([item.value_bytes()]);
            }
            Protocol::Binary => {
                self.write([&binary_header(BINARY_SET, 8, item.value_bytes())]);
                self.write_key(&[0; 8], item);
            }
        }
        item.write_value(self.stamps.u32(..).to_le_bytes(), &mut self.requests);
        match self.protocol {
            Protocol::Text | Protocol::Canned => self.end_line(Expected::Stored("STORED\r\n")),
            Protocol::Meta => self.end_line(Expected::Stored("HD\r\n")),
            Protocol::Binary => self.expect(Expected::BinaryStored),
        }
    }

    /// Adds [`APPENDIX`] to an item, which must be there unless it `may_be_evicted`.
    pub fn append(&mut self, item: Item, may_be_evicted: bool) {
        self.write_key(b"append ", item);
        self.write_numbers([0, 0, APPENDIX.len()]);
        self.write([APPENDIX]);
        self.end_line(if may_be_evicted {
            Expected::Either("STORED\r\n", "NOT_STORED\r\n")
        } else {
            Expected::Line("STORED\r\n")
        });
    }

    pub fn incr(&mut self, item: Item) {
        self.write_key(b"incr ", item);
        self.write([b" 1"]);
        self.end_line(Expected::Number);
    }

    pub fn delete(&mut self, item: Item) {
        self.write_key(b"delete ", item);
        self.end_line(Expected::Either("DELETED\r\n", "NOT_FOUND\r\n"));
    }

    pub fn flush_all(&mut self) {
        self.write([b"flush_all"]);
        self.end_line(Expected::Line("OK\r\n"));
    }

    fn write<const N: usize>(&mut self, parts: [&[u8]; N]) {
        parts.into_iter().for_each(|part| self.requests.extend_from_slice(part));
    }

    /// Returns where the key stands.
    #[inline]
    fn write_key(&mut self, lead: &[u8], item: Item) -> Range<usize> {
        self.write([lead]);
        let start = self.requests.len();
        item.key.write(&mut self.requests);
        start..self.requests.len()
    }

    /// Ends the line.
    fn write_numbers<const N: usize>(&mut self, numbers: [usize; N]) {
        for number in numbers {
            self.write([b" ", itoa::Buffer::new().format(number).as_bytes()]);
        }
        self.write([b"\r\n"]);
    }

    fn end_line(&mut self, reply: Expected) {
        self.write([b"\r\n"]);
        self.expect(reply);
    }

    fn expect(&mut self, reply: Expected) {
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
        while let Some(expected) = self.expected.get(self.answered)
            && let Some((length, outcome)) = expected.check(rest, &self.requests)?
        {
            match outcome {
                Outcome::AsHoped => {}
                Outcome::Missed(item) => self.missed.push(item),
                Outcome::Refused => self.refused += 1,
            }
            rest = &rest[length..];
            self.answered += 1;
        }
        if self.is_answered() && !rest.is_empty() {
            bail!("got `{}` after the last reply", excerpt(rest));
        }
        Ok(input.len() - rest.len())
    }
}

fn binary_header(opcode: u8, extras_bytes: u8, value_bytes: usize) -> [u8; BINARY_HEADER_BYTES] {
    let body_bytes = (usize::from(extras_bytes) + KEY_BYTES + value_bytes) as u32;
    let mut header = [0; BINARY_HEADER_BYTES];
    header[..5].copy_from_slice(&[0x80, opcode, 0, KEY_BYTES as u8, extras_bytes]);
    header[8..12].copy_from_slice(&body_bytes.to_be_bytes());
    header
}

#[cfg(test)]
mod tests {
    use super::super::key::{Key, Part, Shape};
    use super::super::reply::REFUSED;
    use super::*;

    const END: &[u8] = b"END\r\n";

    fn item(id: u32) -> Item {
        Item::new(id, 30)
    }

    fn value(id: u32) -> Vec<u8> {
        let mut value = Vec::new();
        item(id).write_value(*b"abcd", &mut value);
        value
    }

    fn get(protocol: Protocol, ids: &[u32]) -> Batch {
        let mut batch = Batch::new(protocol);
        batch.get(ids.iter().copied().map(item));
        batch
    }

    fn binary(opcode: u8, status: u8, body: &[u8]) -> Vec<u8> {
        let start = [0x81, opcode, 0, 0, 0, 0, 0, status, 0, 0, 0, body.len() as u8];
        [&start, &[0; 12], body].concat()
    }

    #[test]
    fn replies_may_be_cut_anywhere() {
        let text = [&item(2).hit(), END, REFUSED.as_bytes(), b"STORED\r\n"].concat();
        let meta =
            [b"EN\r\nVA 30\r\n", &value(2)[..], b"\r\n", REFUSED.as_bytes(), b"HD\r\n"].concat();
        let hit = binary(0, 0, &[vec![0; 4], value(2)].concat());
        let binary =
            [binary(0, 1, b"Not found"), hit, binary(1, 0x82, b""), binary(1, 0, b"")].concat();
        for (protocol, reply) in
            [(Protocol::Text, text), (Protocol::Meta, meta), (Protocol::Binary, binary)]
        {
            for cut in 0..reply.len() {
                let mut batch = get(protocol, &[1, 2]);
                batch.set(item(1));
                batch.set(item(2));
                let checked = batch.check(&reply[..cut]).unwrap();
                assert!(!batch.is_answered());
                batch.check(&reply[checked..]).unwrap();
                assert!(batch.is_answered());
                assert_eq!(batch.missed(), [item(1)]);
                assert_eq!(batch.refused(), 1);
            }
        }
    }

    #[test]
    fn any_wrong_byte_is_an_error() {
        let text = [&item(1).hit(), END].concat();
        let meta = [b"VA 30\r\n", &value(1)[..], b"\r\n"].concat();
        for (protocol, reply) in [(Protocol::Text, text), (Protocol::Meta, meta)] {
            for position in 0..reply.len() {
                let mut damaged = reply.clone();
                damaged[position] ^= 1;
                assert!(get(protocol, &[1]).check(&damaged).is_err(), "byte {position}");
            }
        }
    }

    #[test]
    fn another_keys_value_is_an_error() {
        let text =
            [b"VALUE ", &item(1).key.to_vec()[..], b" 0 30\r\n", &value(2), b"\r\n", END].concat();
        assert!(get(Protocol::Text, &[1]).check(&text).is_err());
        let reply = binary(0, 0, &[vec![0; 4], value(2)].concat());
        assert!(get(Protocol::Binary, &[1]).check(&reply).is_err());
    }

    #[test]
    fn a_key_is_not_taken_for_a_longer_one() {
        const USER: Shape =
            Shape { parts: &[Part::Text("user:"), Part::Id], flags: 1, ttl_seconds: 5 };
        let [short, long] = [1, 12].map(|id| Item { key: Key::Shaped(&USER, id), ..item(id) });
        let reply = [&long.hit(), END].concat();
        for cut in 0..reply.len() {
            let mut batch = Batch::default();
            batch.get([short, long]);
            let checked = batch.check(&reply[..cut]).unwrap();
            batch.check(&reply[checked..]).unwrap();
            assert_eq!(batch.missed(), [short]);
        }
    }

    #[test]
    fn a_deleted_item_that_comes_back_is_an_error() {
        let mut batch = Batch::default();
        batch.get_absent(item(1));
        assert!(batch.check(&[&item(1).hit(), END].concat()).is_err());
    }

    #[test]
    fn a_reply_too_many_is_an_error() {
        assert!(get(Protocol::Text, &[1]).check(&[END, END].concat()).is_err());
    }
}
