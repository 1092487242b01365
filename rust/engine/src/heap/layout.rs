//! How a key and its value lie in memory.
//!
//! ```text
//! inline:   | header | key | flags | value |
//! chained:  | header | key | flags | Chain | odd bytes |  <->  | Links | 2 KiB |  <->  ...
//! ```
//!
//! The flags are left out when they are 0.
//!
//! A chained value begins with its whole pages, if it has any. The rest is its tail: the odd bytes
//! in the head, and then the bodies. So a value of any size wastes only its head's rounding.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::class::Class;
use super::handle::Handle;
use super::header::Header;
use super::slabs::Links;
use crate::memory::PAGE_BYTES;

pub const BODY_CAPACITY: usize = Class::BODY.chunk_bytes() - size_of::<Links>();

/// Whether an item is within the limit, counted as memcached counts it, so that the same values
/// fit in both.
pub fn fits(max_item_bytes: usize, key_len: usize, value_len: usize, flags: u32) -> bool {
    let overhead = if flags == 0 { 59 } else { 63 };
    value_len.saturating_add(key_len + overhead) <= max_item_bytes
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
pub struct Chain {
    pub value_len: u32,
    pub first_body: Handle,
    /// Where the heap keeps the whole pages, if there are any.
    pub pages_slot: u32,
}

/// The memory that an item needs.
#[derive(Clone, Copy)]
pub struct Layout {
    pub(crate) head: Class,
    pub(crate) bytes_in_head: usize,
    pub(crate) bodies: usize,
    pub(crate) whole_pages: usize,
}

impl Layout {
    #[inline(always)]
    pub fn of(key_len: usize, flags: u32, value_len: usize) -> Self {
        Self::after(key_len + size_of::<u32>() * usize::from(flags != 0), value_len)
    }

    /// For a value after a key and flags of this length.
    #[inline(always)]
    pub(crate) fn after(prefix_len: usize, value_len: usize) -> Self {
        let prefix = Header::BYTES + prefix_len;
        if prefix + value_len <= Class::MAX_HEAD_BYTES {
            let head = Class::fitting(prefix + value_len);
            return Self { head, bytes_in_head: value_len, bodies: 0, whole_pages: 0 };
        }
        Self::chained(prefix + size_of::<Chain>(), value_len)
    }

    #[inline]
    fn chained(prefix: usize, value_len: usize) -> Self {
        let tail = value_len % PAGE_BYTES;
        let odd_bytes = tail % BODY_CAPACITY;
        let bytes_in_head = if prefix + odd_bytes <= Class::MAX_HEAD_BYTES { odd_bytes } else { 0 };
        Self {
            head: Class::fitting(prefix + bytes_in_head),
            bytes_in_head,
            bodies: (tail - bytes_in_head).div_ceil(BODY_CAPACITY),
            whole_pages: value_len / PAGE_BYTES,
        }
    }

    pub(crate) fn is_inline(self) -> bool {
        self.whole_pages + self.bodies == 0
    }

    /// Whether both are one chunk of the same class, so that one can overwrite the other.
    pub fn is_interchangeable_with(self, other: Self) -> bool {
        self.is_inline() && other.is_inline() && self.head == other.head
    }

    /// Memory taken, rounding included.
    #[inline(always)]
    pub fn footprint(self) -> usize {
        self.head.chunk_bytes()
            + self.bodies * Class::BODY.chunk_bytes()
            + self.whole_pages * PAGE_BYTES
    }
}
