//! The address of a chunk within its shard.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::class::Class;
use crate::memory::PAGE_BYTES;

const POSITION_BITS: u32 = (PAGE_BYTES / Class::SMALLEST.chunk_bytes()).ilog2() + 1;

/// A page number, and a chunk's position on that page.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(transparent)]
pub struct Handle(u32);

impl Handle {
    /// No page has the number 0.
    pub const NONE: Self = Self(0);
    /// No page has so many chunks.
    pub(crate) const FREE: Self = Self(u32::MAX);
    pub const MAX_PAGES: usize = (1 << (32 - POSITION_BITS)) - 1;

    pub(crate) fn new(page: usize, position: usize) -> Self {
        Self((page << POSITION_BITS | position) as u32)
    }

    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    pub(crate) fn page(self) -> usize {
        (self.0 >> POSITION_BITS) as usize
    }

    pub(crate) fn position(self) -> usize {
        self.0 as usize & ((1 << POSITION_BITS) - 1)
    }
}
