//! The 16 bytes that an item holds in place of a value that is on flash.

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, Unaligned};

use crate::codec::Prefix;

/// Where a value lies on flash, and how to know it again. It begins as a compressed value does, so
/// whatever needs only a value's length or sameness treats the two alike.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C, packed)]
pub struct Stub {
    prefix: Prefix,
    /// The record's length, above its region's number.
    len_and_region: U32,
    /// In units of `ALIGNMENT`.
    offset: U32,
}

impl Stub {
    /// A record begins at a multiple of this within its region.
    pub const ALIGNMENT: usize = 16;
    pub const MAX_REGIONS: usize = u128::BITS as usize;
    pub const MAX_VALUE_LEN: usize = Prefix::MAX_PLAIN_LEN;

    /// For a record of `len` bytes that holds the value which `prefix` describes.
    pub fn new(prefix: Prefix, region: usize, offset: u64, len: usize) -> Self {
        debug_assert!(region < Self::MAX_REGIONS && len <= Prefix::MAX_PLAIN_LEN);
        let len_and_region = ((len as u32) << u8::BITS | region as u32).into();
        Self { prefix, len_and_region, offset: ((offset / Self::ALIGNMENT as u64) as u32).into() }
    }

    /// The length and the checksum of the value.
    pub fn prefix(self) -> Prefix {
        self.prefix
    }

    pub fn region(self) -> usize {
        self.len_and_region.get() as usize % Self::MAX_REGIONS
    }

    /// Where its record begins within the region.
    pub fn offset(self) -> u64 {
        u64::from(self.offset.get()) * Self::ALIGNMENT as u64
    }

    pub fn record_len(self) -> usize {
        (self.len_and_region.get() >> u8::BITS) as usize
    }

    /// The same with the padding.
    pub fn footprint(self) -> u64 {
        self.record_len().next_multiple_of(Self::ALIGNMENT) as u64
    }
}
