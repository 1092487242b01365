//! How a key and its value lie in chunks.
//!
//! ```text
//! inline:   | header | key | value |
//! chained:  | header | key | Chain | start of value |  <->  | Links | more |  <->  ...
//! ```
//!
//! A chain takes whole pages, then 2 KiB bodies, and leaves the odd bytes to its head. So a value
//! of any size wastes no more than one small chunk's rounding.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::slabs::Links;
use super::{Class, Handle, Header, Mark, Slabs};
use crate::time::{Deadline, Now};

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
struct Chain {
    value_len: u32,
    first_body: Handle,
}

const fn body_capacity(class: Class) -> usize {
    class.chunk_bytes() - size_of::<Links>()
}

/// The chunks that an item needs.
#[derive(Clone, Copy)]
pub struct Layout {
    head: Class,
    bytes_in_head: usize,
    pub whole_pages: usize,
    small_bodies: usize,
}

impl Layout {
    #[inline(always)]
    pub fn of(key_len: usize, value_len: usize) -> Self {
        let prefix = Header::BYTES + key_len;
        if prefix + value_len <= Class::MAX_HEAD_BYTES {
            let head = Class::fitting(prefix + value_len);
            return Self { head, bytes_in_head: value_len, whole_pages: 0, small_bodies: 0 };
        }
        Self::chained(prefix + size_of::<Chain>(), value_len)
    }

    #[inline]
    fn chained(prefix: usize, value_len: usize) -> Self {
        let after_pages = value_len % body_capacity(Class::PAGE_BODY);
        let odd_bytes = after_pages % body_capacity(Class::SMALL_BODY);
        let bytes_in_head = if prefix + odd_bytes <= Class::MAX_HEAD_BYTES { odd_bytes } else { 0 };
        Self {
            head: Class::fitting(prefix + bytes_in_head),
            bytes_in_head,
            whole_pages: value_len / body_capacity(Class::PAGE_BODY),
            small_bodies: (after_pages - bytes_in_head).div_ceil(body_capacity(Class::SMALL_BODY)),
        }
    }

    fn is_inline(self) -> bool {
        self.whole_pages + self.small_bodies == 0
    }

    /// Whether both are one chunk of the same class, so that one can overwrite the other.
    pub fn is_interchangeable_with(self, other: Self) -> bool {
        self.is_inline() && other.is_inline() && self.head == other.head
    }

    /// Memory taken, rounding included.
    pub fn footprint(self) -> usize {
        self.head.chunk_bytes()
            + self.whole_pages * Class::PAGE_BODY.chunk_bytes()
            + self.small_bodies * Class::SMALL_BODY.chunk_bytes()
    }
}

/// A stored item, borrowed from its locked shard.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    slabs: &'a Slabs,
    pub(crate) header: &'a Header,
    /// From the key to the end of the page.
    rest: &'a [u8],
}

impl<'a> Item<'a> {
    #[inline]
    pub fn key(self) -> &'a [u8] {
        &self.rest[..self.header.key_len.into()]
    }

    #[inline]
    pub fn value_len(self) -> usize {
        self.header.inline_len().unwrap_or_else(|| self.chain().value_len as usize)
    }

    /// The value, if it is in one piece.
    pub(crate) fn inline_value(self) -> Option<&'a [u8]> {
        Some(&self.rest[self.header.key_len.into()..][..self.header.inline_len()?])
    }

    pub(crate) fn value_pieces(self) -> impl Iterator<Item = &'a [u8]> {
        let (first, mut body) = match self.inline_value() {
            Some(value) => (value, Handle::NONE),
            None => {
                let start = usize::from(self.header.key_len) + size_of::<Chain>();
                (&self.rest[start..][..self.layout().bytes_in_head], self.chain().first_body)
            }
        };
        let mut left = self.value_len() - first.len();
        std::iter::once(first).chain(std::iter::from_fn(move || {
            let chunk = body.some()?;
            let len = left.min(body_capacity(self.slabs.class_of(chunk)));
            (body, left) = (self.slabs.links(chunk).after, left - len);
            self.slabs.prefetch(body, 4);
            Some(&self.slabs.bytes(chunk)[size_of::<Links>()..][..len])
        }))
    }

    #[inline]
    pub fn copy_value_to(self, out: &mut Vec<u8>) {
        match self.inline_value() {
            Some(value) => out.extend_from_slice(value),
            None => self.copy_chain_to(out),
        }
    }

    fn copy_chain_to(self, out: &mut Vec<u8>) {
        out.reserve(self.value_len());
        self.value_pieces().for_each(|piece| out.extend_from_slice(piece));
    }

    pub(crate) fn value_is(self, mut value: &[u8]) -> bool {
        self.value_len() == value.len()
            && self.value_pieces().all(|piece| value.split_off(..piece.len()) == Some(piece))
    }

    pub fn flags(self) -> u32 {
        self.header.flags
    }

    pub fn deadline(self) -> Deadline {
        self.header.deadline()
    }

    pub fn idle_seconds(self, now: Now) -> u32 {
        now.seconds().saturating_sub(self.header.accessed_seconds)
    }

    pub fn was_fetched(self) -> bool {
        self.header.is(Mark::Fetched)
    }

    pub fn is_stale(self) -> bool {
        self.header.is(Mark::Stale)
    }

    pub fn is_won(self) -> bool {
        self.header.is(Mark::Won)
    }

    pub fn has_binary_key(self) -> bool {
        self.header.is(Mark::BinaryKey)
    }

    /// Header, key and value.
    pub fn total_bytes(self) -> usize {
        Header::BYTES + usize::from(self.header.key_len) + self.value_len()
    }

    #[inline]
    pub fn class(self) -> Class {
        Class::of_item(self.header.key_len.into(), self.value_len())
    }

    #[inline(always)]
    pub(crate) fn layout(self) -> Layout {
        Layout::of(self.header.key_len.into(), self.value_len())
    }

    fn chain(self) -> Chain {
        Chain::read_from_prefix(&self.rest[self.header.key_len.into()..]).expect("a whole chunk").0
    }

    fn first_body(self) -> Option<Handle> {
        self.header.inline_len().is_none().then(|| self.chain().first_body)
    }
}

impl Slabs {
    #[inline]
    pub fn item(&self, head: Handle) -> Item<'_> {
        let (header, rest) = Header::ref_from_prefix(self.bytes(head)).expect("a whole chunk");
        Item { slabs: self, header, rest }
    }

    /// The spare pages that `add_item` would use.
    pub fn pages_needed(&self, layout: Layout) -> usize {
        layout.whole_pages
            + usize::from(self.free_chunks(layout.head) == 0)
            + usize::from(self.free_chunks(Class::SMALL_BODY) < layout.small_bodies)
    }

    pub fn add_item(&mut self, header: Header, key: &[u8], value: &[u8]) -> Handle {
        let head = self.allocate(Layout::of(key.len(), value.len()).head);
        self.write_item(head, header, key, value);
        head
    }

    /// Fills a head of the right class, which has no bodies yet.
    pub fn write_item(&mut self, head: Handle, mut header: Header, key: &[u8], value: &[u8]) {
        let layout = Layout::of(key.len(), value.len());
        header.key_len = key.len() as u8;
        header.set_inline_len(layout.is_inline().then_some(value.len()));
        *self.header_mut(head) = header;
        self.sweep_by(head, header.deadline());
        let (key_space, rest) = self.bytes_mut(head)[Header::BYTES..].split_at_mut(key.len());
        key_space.copy_from_slice(key);
        if layout.is_inline() {
            return rest[..value.len()].copy_from_slice(value);
        }
        let (start, more) = value.split_at(layout.bytes_in_head);
        rest[size_of::<Chain>()..][..start.len()].copy_from_slice(start);
        self.chain_mut(head).value_len = value.len() as u32;
        self.add_bodies(head, layout, more);
    }

    fn add_bodies(&mut self, head: Handle, layout: Layout, mut bytes: &[u8]) {
        let mut before = head;
        for n in 0..layout.whole_pages + layout.small_bodies {
            let class = if n < layout.whole_pages { Class::PAGE_BODY } else { Class::SMALL_BODY };
            let body = self.allocate(class);
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(body_capacity(class)));
            *self.links_mut(body) = Links { before, after: Handle::NONE };
            self.bytes_mut(body)[size_of::<Links>()..][..piece.len()].copy_from_slice(piece);
            self.set_body_after(before, body);
            before = body;
        }
    }

    pub fn free_item(&mut self, head: Handle) {
        let mut next = self.item(head).first_body();
        self.free(head);
        while let Some(body) = next {
            next = self.links(body).after.some();
            self.free(body);
        }
    }

    /// Copies a chunk off a page that is being emptied, and mends its chain.
    pub fn move_chunk(&mut self, from: Handle) -> Handle {
        let to = self.copy_out(from);
        let next_body = if self.class_of(to).holds_heads() {
            self.sweep_by(to, self.header(to).deadline());
            self.item(to).first_body()
        } else {
            let Links { before, after } = self.links(to);
            self.set_body_after(before, to);
            after.some()
        };
        if let Some(body) = next_body {
            self.links_mut(body).before = to;
        }
        to
    }

    fn set_body_after(&mut self, chunk: Handle, body: Handle) {
        if self.class_of(chunk).holds_heads() {
            self.chain_mut(chunk).first_body = body;
        } else {
            self.links_mut(chunk).after = body;
        }
    }

    fn chain_mut(&mut self, head: Handle) -> &mut Chain {
        let start = Header::BYTES + usize::from(self.header(head).key_len);
        Chain::mut_from_prefix(&mut self.bytes_mut(head)[start..]).expect("a whole chunk").0
    }
}
