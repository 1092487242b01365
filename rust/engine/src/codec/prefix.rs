//! The 8 bytes in front of a compressed value. A zstd frame without its magic number follows.

use zerocopy::{FromBytes, Immutable, IntoBytes, Unaligned};

use crate::memory::Pieces;

#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C, packed)]
pub struct Prefix {
    /// The plain length, above the dictionary's id.
    len_and_dictionary: u32,
    /// Of the plain value, so that a write can be compared with it without decompressing.
    checksum: u32,
}

impl Prefix {
    pub const MAX_PLAIN_LEN: usize = (1 << 24) - 1;

    /// `dictionary` is 0 for none.
    pub fn of(plain: &[u8], dictionary: u8) -> Self {
        let len_and_dictionary = (plain.len() as u32) << u8::BITS | u32::from(dictionary);
        Self { len_and_dictionary, checksum: crc32fast::hash(plain) }
    }

    #[inline]
    pub fn plain_len(self) -> usize {
        (self.len_and_dictionary >> u8::BITS) as usize
    }

    pub fn dictionary(self) -> u8 {
        self.len_and_dictionary as u8
    }

    pub fn checksum(self) -> u32 {
        self.checksum
    }

    /// Whether it was made from these bytes. It is wrong once in four billion.
    pub fn describes(self, plain: Pieces) -> bool {
        self.plain_len() == plain.len() && {
            let mut hasher = crc32fast::Hasher::new();
            plain.iter().for_each(|piece| hasher.update(piece));
            self.checksum == hasher.finalize()
        }
    }
}
