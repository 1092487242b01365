//! The 32 bytes in front of every key.
//!
//! ```text
//!  0     1     2     4      6                                     14         19        24     32
//!  | key |marks| len |writer| family, used, uses, stamp, accessed | deadline | written | cas  |
//! ```

use memglass_families::FamilyId;
use memglass_journal::{MAX_KEY_LEN, WriterId};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::time::{Deadline, Now};
use memglass_eviction::Recency;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
pub struct Header {
    /// First, since no key has the length that marks a chunk as free.
    key_len: u8,
    marks: Marks,
    /// 11 bits of inline value length, then 5 of renewals.
    len_and_renewals: u16,
    writer: WriterId,
    usage: u64,
    deadline: U40,
    written_ms: U40,
    cas: u64,
}

const _: () = assert!(Header::BYTES == 32);

#[derive(Clone, Copy)]
pub enum Mark {
    /// It has been read, as memcached counts reads. `Header::was_used` is what the store goes by.
    Fetched = 1,
    Stale = 2,
    /// A client has been told to recompute the value.
    Won = 4,
    BinaryKey = 8,
    /// Stored by a writer that had just missed it: a look-aside fill.
    Filled = 16,
    /// The client's flags are not 0, and so they follow the key.
    Flagged = 32,
    /// The value is stored compressed, or is on flash.
    Compressed = 64,
    /// Compressing it has been tried, in vain. With `Compressed`, it says that the value is on flash.
    Incompressible = 128,
}

const ON_FLASH: u8 = Mark::Compressed as u8 | Mark::Incompressible as u8;

/// A set of `Mark`s.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(transparent)]
pub struct Marks(u8);

impl Marks {
    pub fn with(self, mark: Mark, on: bool) -> Self {
        Self(self.0 & !(mark as u8) | if on { mark as u8 } else { 0 })
    }

    pub fn has(self, mark: Mark) -> bool {
        self.0 & mark as u8 != 0
    }

    pub fn only(self, kept: &[Mark]) -> Self {
        Self(self.0 & kept.iter().fold(0, |bits, &mark| bits | mark as u8))
    }
}

/// Some of the bits of `Header::usage`.
struct Field {
    shift: u32,
    bits: u32,
}

const FAMILY: Field = Field { shift: 0, bits: 8 };
const USED: Field = FAMILY.then(1);
const USES: Field = USED.then(3);
const STAMP: Field = USES.then(Recency::STAMP_BITS);
const ACCESSED: Field = STAMP.then(30);

const _: () = assert!(ACCESSED.shift + ACCESSED.bits <= u64::BITS);
const _: () =
    assert!(FamilyId::COUNT as u64 <= FAMILY.max() + 1 && Recency::MAX_USES as u64 <= USES.max());

impl Field {
    const fn then(&self, bits: u32) -> Self {
        Self { shift: self.shift + self.bits, bits }
    }

    const fn max(&self) -> u64 {
        (1 << self.bits) - 1
    }
}

const LEN_BITS: u16 = 11;
/// In place of a length: the value is chained.
const CHAINED: u16 = (1 << LEN_BITS) - 1;

impl Header {
    pub const BYTES: usize = size_of::<Self>();
    pub const MAX_RENEWALS: u8 = 31;

    #[inline(always)]
    pub(crate) fn key_len(&self) -> usize {
        self.key_len.into()
    }

    pub(crate) fn set_key_len(&mut self, len: usize) {
        debug_assert!((1..=MAX_KEY_LEN).contains(&len), "any other length marks a free chunk");
        self.key_len = len as u8;
    }

    pub fn writer(&self) -> WriterId {
        self.writer
    }

    pub fn set_writer(&mut self, writer: WriterId) {
        self.writer = writer;
    }

    pub fn cas(&self) -> u64 {
        self.cas
    }

    pub fn set_cas(&mut self, cas: u64) {
        self.cas = cas;
    }

    pub fn marks(&self) -> Marks {
        self.marks
    }

    pub fn set_marks(&mut self, marks: Marks) {
        self.marks = marks;
    }

    pub fn deadline(&self) -> Deadline {
        Deadline::unpack(self.deadline.get())
    }

    /// An item in a page takes its deadline through `Table::set_deadline`.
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
        self.marks.has(mark)
    }

    pub fn set(&mut self, mark: Mark, on: bool) {
        self.marks = self.marks.with(mark, on);
    }

    /// Whether the item holds a `Stub` in place of its value.
    #[inline(always)]
    pub fn is_on_flash(&self) -> bool {
        self.marks.0 & ON_FLASH == ON_FLASH
    }

    pub fn set_on_flash(&mut self, on: bool) {
        self.marks.0 = self.marks.0 & !ON_FLASH | if on { ON_FLASH } else { 0 };
    }

    pub fn family(&self) -> FamilyId {
        FamilyId::from_index(self.get(FAMILY) as usize)
    }

    pub fn set_family(&mut self, family: FamilyId) {
        self.put(FAMILY, family.index() as u64);
    }

    /// Whether any request has needed this value, by reading it or otherwise.
    pub fn was_used(&self) -> bool {
        self.get(USED) != 0
    }

    pub fn set_used(&mut self, used: bool) {
        self.put(USED, used.into());
    }

    pub fn recency(&self) -> Recency {
        Recency { stamp: self.get(STAMP) as u32, uses: self.get(USES) as u8 }
    }

    pub fn set_recency(&mut self, Recency { stamp, uses }: Recency) {
        self.put(STAMP, stamp.into());
        self.put(USES, uses.into());
    }

    /// When it was last read or written, in monotonic seconds.
    pub fn accessed_seconds(&self) -> u32 {
        self.get(ACCESSED) as u32
    }

    pub fn set_accessed_seconds(&mut self, seconds: u32) {
        self.put(ACCESSED, seconds.into());
    }

    /// Tenths of its TTL for which rewrites have kept this same value alive.
    pub fn renewals(&self) -> u8 {
        (self.len_and_renewals >> LEN_BITS) as u8
    }

    pub fn set_renewals(&mut self, renewals: u8) {
        let renewals = u16::from(renewals.min(Self::MAX_RENEWALS));
        self.len_and_renewals = self.len_and_renewals & CHAINED | renewals << LEN_BITS;
    }

    /// The stored value's length, unless it is chained.
    pub(crate) fn inline_len(&self) -> Option<usize> {
        let len = self.len_and_renewals & CHAINED;
        (len != CHAINED).then_some(len.into())
    }

    pub(crate) fn set_inline_len(&mut self, len: Option<usize>) {
        let len = len.map_or(CHAINED, |len| len as u16);
        self.len_and_renewals = self.len_and_renewals & !CHAINED | len;
    }

    /// The length of the key and the flags.
    #[inline]
    pub(crate) fn prefix_len(&self) -> usize {
        self.key_len() + size_of::<u32>() * usize::from(self.is(Mark::Flagged))
    }

    #[inline(always)]
    fn get(&self, field: Field) -> u64 {
        self.usage >> field.shift & field.max()
    }

    #[inline(always)]
    fn put(&mut self, field: Field, value: u64) {
        self.usage =
            self.usage & !(field.max() << field.shift) | value.min(field.max()) << field.shift;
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
