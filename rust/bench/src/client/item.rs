//! Keys and values as functions of a number, so that any reply can be checked without a record
//! of what was stored.

use std::sync::LazyLock;

pub const KEY_BYTES: usize = 20;
pub const MAX_VALUE_BYTES: usize = 1_000_000;

/// A value is a window on the same random bytes, at one of 2^16 offsets: enough that another
/// key's value is noticed, and few enough that small values stay in the processor's cache.
const OFFSET_BITS: u32 = 16;

static RANDOM_BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut bytes = vec![0; (1 << OFFSET_BITS) + MAX_VALUE_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut bytes);
    bytes
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item {
    pub id: u32,
    pub value_bytes: usize,
}

impl Item {
    pub fn new(id: u32, value_bytes: usize) -> Self {
        Self { id, value_bytes }
    }

    pub fn key(self) -> [u8; KEY_BYTES] {
        let mut key = *b"key:0000000000000000";
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.id).as_bytes();
        key[KEY_BYTES - digits.len()..].copy_from_slice(digits);
        key
    }

    pub fn value(self) -> &'static [u8] {
        let offset = self.id.wrapping_mul(0x9E37_79B9) >> (u32::BITS - OFFSET_BITS);
        &RANDOM_BYTES[offset as usize..][..self.value_bytes]
    }

    /// What a get that finds this item answers, before its `END`.
    pub fn hit(self) -> Vec<u8> {
        let rest_of_line = format!(" 0 {}\r\n", self.value_bytes);
        let key = self.key();
        [b"VALUE ", &key[..], rest_of_line.as_bytes(), self.value(), b"\r\n"].concat()
    }
}
