//! Reading a stored item.

use std::ops::RangeInclusive;

use zerocopy::FromBytes;

use super::attachments::Attachments;
use super::class::Class;
use super::handle::Handle;
use super::header::{Header, Mark};
use super::layout::{BODY_CAPACITY, Chain, Layout};
use super::slabs::{Links, Slabs};
use super::stub::Stub;
use crate::codec::{Detached, Prefix};
use crate::memory::{Lines, PAGE_BYTES, Pages, Pieces};
use crate::time::{Deadline, Now};
use memglass_eviction::Profile;

/// A shorter value would not shrink by a size class, and a longer one would hold a worker up.
const COMPRESSIBLE_LENGTHS: RangeInclusive<usize> = 64..=1 << 20;

const _: () = assert!(*COMPRESSIBLE_LENGTHS.end() <= Prefix::MAX_PLAIN_LEN);

type Home<'a> = (&'a Slabs, &'a Attachments);

/// A stored item, borrowed from its locked shard. Its public sizes are those of the value that the
/// client sent, even if it is compressed or on flash.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    /// Where the rest of a chained or compressed value is.
    home: Home<'a>,
    header: &'a Header,
    /// From the key to the end of the chunk, or beyond.
    rest: &'a [u8],
}

impl<'a> Item<'a> {
    #[inline(always)]
    pub(crate) fn at(head: Handle, slabs: &'a Slabs, attachments: &'a Attachments) -> Self {
        Self::in_chunk(slabs.bytes(head), slabs, attachments)
    }

    #[inline(always)]
    pub(crate) fn in_chunk(
        chunk: &'a [u8],
        slabs: &'a Slabs,
        attachments: &'a Attachments,
    ) -> Self {
        let (header, rest) = Header::ref_from_prefix(chunk).expect("a whole chunk");
        Self { home: (slabs, attachments), header, rest }
    }

    #[inline(always)]
    pub fn header(self) -> &'a Header {
        self.header
    }

    /// The key.
    #[inline(always)]
    pub fn key(self) -> &'a [u8] {
        &self.rest[..self.header.key_len()]
    }

    /// The length of the value.
    #[inline(always)]
    pub fn value_len(self) -> usize {
        if self.is_compressed() { self.compressed_prefix().plain_len() } else { self.stored_len() }
    }

    /// The client's flags.
    #[inline(always)]
    pub fn flags(self) -> u32 {
        let bytes = &self.rest[self.header.key_len()..self.header.prefix_len()];
        bytes.try_into().map_or(0, u32::from_ne_bytes)
    }

    /// When it expires.
    #[inline(always)]
    pub fn deadline(self) -> Deadline {
        self.header.deadline()
    }

    /// The time since it was last read or written.
    #[inline(always)]
    pub fn idle_seconds(self, now: Now) -> u32 {
        now.seconds().saturating_sub(self.header.accessed_seconds())
    }

    /// Whether it has been read since it was written.
    pub fn was_fetched(self) -> bool {
        self.header.is(Mark::Fetched)
    }

    /// Whether it has been invalidated, but may still be served.
    pub fn is_stale(self) -> bool {
        self.header.is(Mark::Stale)
    }

    /// Whether a client has been told to recompute it.
    pub fn is_won(self) -> bool {
        self.header.is(Mark::Won)
    }

    /// Whether its key was sent in base64.
    pub fn has_binary_key(self) -> bool {
        self.header.is(Mark::BinaryKey)
    }

    /// The size of its header, key and value.
    #[inline(always)]
    pub fn total_bytes(self) -> usize {
        Header::BYTES + self.header.key_len() + self.value_len()
    }

    /// The class that statistics count it under.
    #[inline(always)]
    pub fn class(self) -> Class {
        Class::of_item(self.header.key_len(), self.value_len())
    }

    /// The memory that its header, key and value take.
    #[inline(always)]
    pub fn stored_bytes(self) -> usize {
        Header::BYTES + self.header.key_len() + self.stored_len()
    }

    /// Whether its bytes are not at hand, since they are compressed or on flash.
    #[inline]
    pub fn is_compressed(self) -> bool {
        self.header.is(Mark::Compressed)
    }

    /// Whether its value is on flash.
    #[inline(always)]
    pub fn is_on_flash(self) -> bool {
        self.header.is_on_flash()
    }

    /// Where on flash, if so.
    #[inline]
    pub fn stub(self) -> Option<Stub> {
        Stub::read_from_bytes(self.is_on_flash().then(|| self.inline_value())??).ok()
    }

    #[inline(always)]
    pub(crate) fn is_of_compressible_size(self) -> bool {
        COMPRESSIBLE_LENGTHS.contains(&self.value_len())
    }

    /// The id of its dictionary, or 0.
    #[inline(always)]
    pub(crate) fn dictionary_id(self) -> u8 {
        if self.is_compressed() { self.compressed_prefix().dictionary() } else { 0 }
    }

    /// A copy of the stored value that outlives the lock. Whole pages are only shared. That of a
    /// stub can be compared, but not read.
    pub fn detach(self) -> Detached {
        let mut tail = Vec::with_capacity(self.stored_len() % PAGE_BYTES);
        self.tail().for_each(|piece| tail.extend_from_slice(piece));
        Detached {
            pages: self.pages().cloned().unwrap_or_default(),
            tail,
            prefix: self.is_compressed().then(|| self.compressed_prefix()),
            dictionary: self.home.1.dictionary(self.dictionary_id()).cloned(),
        }
    }

    /// Whether the stored value is still the one that was detached.
    pub fn is_stored_as(self, copy: &Detached) -> bool {
        self.is_compressed() == copy.prefix.is_some()
            && self.pages().map_or(copy.pages.is_empty(), |pages| pages.is(&copy.pages))
            && Pieces::from(&copy.tail[..]).is_made_of(self.stored_len() % PAGE_BYTES, self.tail())
    }

    /// The stored value, if it is in one piece.
    #[inline(always)]
    pub fn inline_value(self) -> Option<&'a [u8]> {
        Some(&self.rest[self.header.prefix_len()..][..self.header.inline_len()?])
    }

    /// The value as memcached reads a counter: its first word, which may have a plus sign.
    pub fn counter(self) -> Option<u64> {
        self.header.inline_len().filter(|_| !self.is_compressed())?;
        let mut words = (self.inline_value()?.trim_ascii_start())
            .split(|&byte| byte.is_ascii_whitespace() || byte == 0);
        str::from_utf8(words.next()?).ok()?.parse().ok()
    }

    /// The stored value's whole pages, if it has any.
    pub fn pages(self) -> Option<&'a Pages> {
        Some(&self.home.1.large[self.pages_slot()?].pages)
    }

    /// The stored value after its whole pages.
    pub fn tail(self) -> impl Iterator<Item = &'a [u8]> {
        let first = self.inline_value().unwrap_or_else(|| {
            let start = self.header.prefix_len() + size_of::<Chain>();
            &self.rest[start..][..self.layout().bytes_in_head]
        });
        let (mut body, mut left) =
            (self.first_body(), self.stored_len() % PAGE_BYTES - first.len());
        std::iter::once(first).chain(std::iter::from_fn(move || {
            let (chunk, (slabs, _), len) = (body?, self.home, left.min(BODY_CAPACITY));
            (body, left) = (slabs.links(chunk).after.some(), left - len);
            body.inspect(|&next| slabs.lines(next).prefetch());
            Some(&slabs.bytes(chunk)[size_of::<Links>()..][..len])
        }))
    }

    /// Where a read goes: the head and, for a chained value, the first body and the record of
    /// its pages.
    #[inline]
    pub(crate) fn lines(self) -> [Lines; 3] {
        let chain_bytes = if self.header.inline_len().is_some() { 0 } else { size_of::<Chain>() };
        let head_bytes = self.header.prefix_len() + chain_bytes + self.layout().bytes_in_head;
        let head = Lines::of(&self.rest[..head_bytes]);
        let body = self.first_body().map(|body| self.home.0.lines(body));
        [head, body.unwrap_or(Lines::NONE), self.pages().map_or(Lines::NONE, Pages::record_lines)]
    }

    pub fn stored_pieces(self) -> impl Iterator<Item = &'a [u8]> {
        self.pages().into_iter().flat_map(Pages::slices).chain(self.tail())
    }

    /// It takes as long as the value is, so under a lock it is only for less than a page.
    pub fn value_is(self, value: Pieces) -> bool {
        if self.is_compressed() {
            return self.compressed_prefix().describes(value);
        }
        value.is_made_of(self.stored_len(), self.stored_pieces())
    }

    #[inline(always)]
    pub(crate) fn layout(self) -> Layout {
        Layout::after(self.header.prefix_len(), self.stored_len())
    }

    /// What eviction judges it by.
    #[inline(always)]
    pub(crate) fn profile(self) -> Profile {
        Profile {
            family: self.header.family(),
            recency: self.header.recency(),
            bytes: self.layout().footprint(),
            size: self.header.key_len() + self.value_len(),
            was_used: self.header.was_used(),
            serial: self.header.cas(),
        }
    }

    #[inline(always)]
    pub(crate) fn first_body(self) -> Option<Handle> {
        self.header.inline_len().is_none().then(|| self.chain().first_body.some())?
    }

    #[inline(always)]
    pub(crate) fn pages_slot(self) -> Option<usize> {
        (self.stored_len() >= PAGE_BYTES).then(|| self.chain().pages_slot as usize)
    }

    #[inline(always)]
    fn stored_len(self) -> usize {
        self.header.inline_len().unwrap_or_else(|| self.chain().value_len as usize)
    }

    #[inline(always)]
    fn compressed_prefix(self) -> Prefix {
        Self::read_prefix(self.home, self.header, self.rest)
    }

    /// It takes an item's fields, which pass in registers. Given the item itself, every caller
    /// would write that to memory, also for the many values that are not compressed.
    #[inline(never)]
    fn read_prefix(home: Home<'a>, header: &'a Header, rest: &'a [u8]) -> Prefix {
        let item = Self { home, header, rest };
        if let Some(value) = item.inline_value() {
            return Prefix::read_from_prefix(value).expect("a whole prefix").0;
        }
        // It may begin among the head's odd bytes, and end in a body.
        let mut bytes = [0; size_of::<Prefix>()];
        bytes.iter_mut().zip(item.stored_pieces().flatten()).for_each(|(to, from)| *to = *from);
        zerocopy::transmute!(bytes)
    }

    #[inline(always)]
    fn chain(self) -> Chain {
        Chain::read_from_prefix(&self.rest[self.header.prefix_len()..]).expect("a whole chunk").0
    }
}
