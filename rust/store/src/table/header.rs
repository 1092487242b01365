//! The 40 bytes in front of every key.
//!
//! ```text
//!  0       4       8               16      20       24        29        34     36   37    38  40
//!  | newer | older |      cas      | flags |accessed| deadline | written |writer|key |marks|len|
//! ```

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::handle::Handle;
use crate::time::{Deadline, Now};
use memglass_journal::WriterId;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
pub struct Header {
    /// Neighbours in the eviction queue.
    pub newer: Handle,
    pub older: Handle,
    pub cas: u64,
    pub flags: u32,
    pub accessed_seconds: u32,
    deadline: U40,
    written_ms: U40,
    pub writer: WriterId,
    pub key_len: u8,
    pub marks: Marks,
    /// 11 bits of inline value length, then 5 of renewals.
    len_and_renewals: u16,
}

const _: () = assert!(Header::BYTES == 40);

#[derive(Clone, Copy)]
pub enum Mark {
    Fetched = 1,
    Stale = 2,
    /// A client has been told to recompute the value.
    Won = 4,
    BinaryKey = 8,
    /// In the protected queue, not on probation.
    Protected = 16,
    /// Stored by a writer that had just missed it: a look-aside fill.
    Filled = 32,
}

/// Six `Mark` bits, then two that count hits.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(transparent)]
pub struct Marks(u8);

impl Marks {
    pub fn with(self, mark: Mark, on: bool) -> Self {
        Self(self.0 & !(mark as u8) | if on { mark as u8 } else { 0 })
    }

    pub fn only(self, kept: &[Mark]) -> Self {
        Self(self.0 & kept.iter().fold(0, |bits, &mark| bits | mark as u8))
    }
}

const HITS_SHIFT: u8 = 6;
const LEN_BITS: u16 = 11;
/// In place of a length: the value is chained.
const CHAINED: u16 = (1 << LEN_BITS) - 1;

impl Header {
    pub const BYTES: usize = size_of::<Self>();
    pub const MAX_HITS: u8 = 3;
    pub const MAX_RENEWALS: u8 = 31;

    pub fn deadline(&self) -> Deadline {
        Deadline::unpack(self.deadline.get())
    }

    /// An item in a page takes its deadline through `Slabs::set_deadline`.
    pub fn with_deadline(self, deadline: Deadline) -> Self {
        Self { deadline: U40::new(deadline.pack()), ..self }
    }

    #[inline]
    pub fn is_dead(&self, now: Now, flushed_through_ms: u64) -> bool {
        self.deadline().has_passed(now) || self.written_ms() <= flushed_through_ms
    }

    pub fn written_ms(&self) -> u64 {
        self.written_ms.get()
    }

    pub fn set_written_ms(&mut self, ms: u64) {
        self.written_ms = U40::new(ms);
    }

    pub fn is(&self, mark: Mark) -> bool {
        self.marks.0 & mark as u8 != 0
    }

    pub fn set(&mut self, mark: Mark, on: bool) {
        self.marks = self.marks.with(mark, on);
    }

    pub fn hits(&self) -> u8 {
        self.marks.0 >> HITS_SHIFT
    }

    pub fn set_hits(&mut self, hits: u8) {
        self.marks.0 =
            self.marks.0 & ((1 << HITS_SHIFT) - 1) | hits.min(Self::MAX_HITS) << HITS_SHIFT;
    }

    /// Tenths of its TTL for which rewrites have kept this same value alive.
    pub fn renewals(&self) -> u8 {
        (self.len_and_renewals >> LEN_BITS) as u8
    }

    pub fn set_renewals(&mut self, renewals: u8) {
        let renewals = u16::from(renewals.min(Self::MAX_RENEWALS));
        self.len_and_renewals = self.len_and_renewals & CHAINED | renewals << LEN_BITS;
    }

    /// The value's length, unless it is chained.
    pub(super) fn inline_len(&self) -> Option<usize> {
        let len = self.len_and_renewals & CHAINED;
        (len != CHAINED).then_some(len.into())
    }

    pub(super) fn set_inline_len(&mut self, len: Option<usize>) {
        let len = len.map_or(CHAINED, |len| len as u16);
        self.len_and_renewals = self.len_and_renewals & !CHAINED | len;
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
struct U40 {
    low: u32,
    high: u8,
}

impl U40 {
    fn new(value: u64) -> Self {
        Self { low: value as u32, high: (value >> 32) as u8 }
    }

    fn get(self) -> u64 {
        u64::from(self.high) << 32 | u64::from(self.low)
    }
}
