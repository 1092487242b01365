//! The address of a chunk within its shard.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::memory::PAGE_BYTES;

const OFFSET_BITS: u32 = (PAGE_BYTES / 8).ilog2();

/// A page number, and an offset in units of 8 bytes.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(transparent)]
pub struct Handle(u32);

impl Handle {
    /// No page has the number 0.
    pub const NONE: Self = Self(0);
    /// No chunk starts in a page's last 8 bytes.
    pub(super) const FREE: Self = Self(u32::MAX);
    pub const MAX_PAGES: usize = (1 << (32 - OFFSET_BITS)) - 1;

    pub(super) fn new(page: usize, offset: usize) -> Self {
        Self((page << OFFSET_BITS | (offset / 8)) as u32)
    }

    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    pub(super) fn page(self) -> usize {
        (self.0 >> OFFSET_BITS) as usize
    }

    pub(super) fn offset(self) -> usize {
        (self.0 as usize & ((1 << OFFSET_BITS) - 1)) * 8
    }
}
