//! Reading a stored item.

use slab::Slab;
use zerocopy::FromBytes;

use super::class::Class;
use super::handle::Handle;
use super::header::{Header, Mark};
use super::layout::{BODY_CAPACITY, Chain, Layout};
use super::slabs::{Links, Slabs};
use crate::eviction::Profile;
use crate::memory::{PAGE_BYTES, Pages};
use crate::time::{Deadline, Now};

/// The whole pages of an item.
pub struct Large {
    pub head: Handle,
    pub pages: Pages,
}

/// A stored item, borrowed from its locked shard.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    slabs: &'a Slabs,
    large: &'a Slab<Large>,
    pub(crate) header: &'a Header,
    /// From the key to the end of the page.
    rest: &'a [u8],
}

impl<'a> Item<'a> {
    #[inline]
    pub(super) fn at(head: Handle, slabs: &'a Slabs, large: &'a Slab<Large>) -> Self {
        let (header, rest) = Header::ref_from_prefix(slabs.bytes(head)).expect("a whole chunk");
        Self { slabs, large, header, rest }
    }

    /// The key.
    #[inline]
    pub fn key(self) -> &'a [u8] {
        &self.rest[..self.header.key_len.into()]
    }

    /// The length of the value.
    #[inline]
    pub fn value_len(self) -> usize {
        self.header.inline_len().unwrap_or_else(|| self.chain().value_len as usize)
    }

    /// The client's flags.
    #[inline]
    pub fn flags(self) -> u32 {
        let bytes = &self.rest[self.header.key_len.into()..self.header.prefix_len()];
        bytes.try_into().map_or(0, u32::from_ne_bytes)
    }

    /// When it expires.
    pub fn deadline(self) -> Deadline {
        self.header.deadline()
    }

    /// The time since it was last read or written.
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
    pub fn total_bytes(self) -> usize {
        Header::BYTES + usize::from(self.header.key_len) + self.value_len()
    }

    /// The class that statistics count it under.
    #[inline]
    pub fn class(self) -> Class {
        Class::of_item(self.header.key_len.into(), self.value_len())
    }

    /// The value, if it is in one piece.
    #[inline]
    pub(crate) fn inline_value(self) -> Option<&'a [u8]> {
        Some(&self.rest[self.header.prefix_len()..][..self.header.inline_len()?])
    }

    /// The value as memcached reads a counter: its first word, which may have a plus sign.
    pub(crate) fn counter(self) -> Option<u64> {
        let mut words = (self.inline_value()?.trim_ascii_start())
            .split(|&byte| byte.is_ascii_whitespace() || byte == 0);
        str::from_utf8(words.next()?).ok()?.parse().ok()
    }

    /// The value's whole pages, if it has any.
    pub(crate) fn pages(self) -> Option<&'a Pages> {
        self.pages_slot().map(|slot| &self.large[slot].pages)
    }

    /// The value after its whole pages.
    pub(crate) fn tail(self) -> impl Iterator<Item = &'a [u8]> {
        let first = self.inline_value().unwrap_or_else(|| {
            let start = self.header.prefix_len() + size_of::<Chain>();
            &self.rest[start..][..self.layout().bytes_in_head]
        });
        let (mut body, mut left) = (self.first_body(), self.value_len() % PAGE_BYTES - first.len());
        std::iter::once(first).chain(std::iter::from_fn(move || {
            let (chunk, len) = (body?, left.min(BODY_CAPACITY));
            (body, left) = (self.slabs.links(chunk).after.some(), left - len);
            body.inspect(|&next| self.slabs.prefetch(next, 4));
            Some(&self.slabs.bytes(chunk)[size_of::<Links>()..][..len])
        }))
    }

    pub(crate) fn value_pieces(self) -> impl Iterator<Item = &'a [u8]> {
        self.pages().into_iter().flat_map(Pages::slices).chain(self.tail())
    }

    pub(crate) fn value_is(self, mut value: &[u8]) -> bool {
        self.value_len() == value.len()
            && self.value_pieces().all(|piece| value.split_off(..piece.len()) == Some(piece))
    }

    #[inline(always)]
    pub(crate) fn layout(self) -> Layout {
        Layout::after(self.header.prefix_len(), self.value_len())
    }

    /// What eviction judges it by.
    #[inline(always)]
    pub(crate) fn profile(self) -> Profile {
        Profile {
            family: self.header.family(),
            recency: self.header.recency(),
            bytes: self.layout().footprint(),
            was_read: self.was_fetched(),
            serial: self.header.cas,
        }
    }

    pub(super) fn first_body(self) -> Option<Handle> {
        self.header.inline_len().is_none().then(|| self.chain().first_body.some())?
    }

    pub(super) fn pages_slot(self) -> Option<usize> {
        (self.value_len() >= PAGE_BYTES).then(|| self.chain().pages_slot as usize)
    }

    fn chain(self) -> Chain {
        Chain::read_from_prefix(&self.rest[self.header.prefix_len()..]).expect("a whole chunk").0
    }
}
