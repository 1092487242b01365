//! Writing items into chunks and pages, freeing them, and moving them.

use slab::Slab;
use zerocopy::FromBytes;

use super::class::Class;
use super::handle::Handle;
use super::header::Header;
use super::item::Item;
use super::layout::{BODY_CAPACITY, Chain, Layout};
use super::slabs::{Links, Slabs};
use crate::memory::{PAGE_BYTES, Pages, Value};

pub struct Heap {
    pub slabs: Slabs,
    /// The whole pages of each item that has any.
    large: Slab<Pages>,
    large_pages: usize,
}

impl Heap {
    pub fn new() -> Self {
        Self { slabs: Slabs::new(), large: Slab::new(), large_pages: 0 }
    }

    #[inline]
    pub fn item(&self, head: Handle) -> Item<'_> {
        Item::at(head, &self.slabs, &self.large)
    }

    /// The pages that large values fill.
    pub fn large_pages(&self) -> usize {
        self.large_pages
    }

    /// All the memory held, in pages.
    #[inline]
    pub fn page_count(&self) -> usize {
        let overhead = self.large.len() * Pages::OVERHEAD_BYTES / PAGE_BYTES;
        self.slabs.page_count() + self.large_pages + overhead
    }

    /// The spare pages that `add` would cut into chunks.
    #[inline]
    pub fn spare_pages_needed(&self, layout: Layout) -> usize {
        usize::from(self.slabs.free_chunks(layout.head) == 0)
            + (layout.bodies.saturating_sub(self.slabs.free_chunks(Class::BODY)))
                .div_ceil(Class::BODY.chunks_per_page())
    }

    pub fn add(&mut self, header: Header, key: &[u8], value: Value) -> Handle {
        let head = self.slabs.allocate(Layout::of(key.len(), value.len()).head);
        self.write(head, header, key, value);
        head
    }

    /// Fills a head of the right class, which has no bodies or pages yet.
    pub fn write(&mut self, head: Handle, mut header: Header, key: &[u8], value: Value) {
        let value_len = value.len();
        let layout = Layout::of(key.len(), value_len);
        header.key_len = key.len() as u8;
        header.set_inline_len(layout.is_inline().then_some(value_len));
        *self.slabs.header_mut(head) = header;
        self.slabs.sweep_by(head, header.deadline());
        let (key_space, rest) = self.slabs.bytes_mut(head)[Header::BYTES..].split_at_mut(key.len());
        key_space.copy_from_slice(key);
        if layout.is_inline() {
            return rest[..value_len].copy_from_slice(value.tail);
        }
        let (odd_bytes, more) = value.tail.split_at(layout.bytes_in_head);
        rest[size_of::<Chain>()..][..odd_bytes.len()].copy_from_slice(odd_bytes);
        let slot = if value.pages.is_empty() { 0 } else { self.large.insert(value.pages) };
        self.large_pages += layout.whole_pages;
        *self.chain_mut(head) = Chain {
            value_len: value_len as u32,
            first_body: Handle::NONE,
            pages_slot: slot as u32,
        };
        let mut before = head;
        for piece in more.chunks(BODY_CAPACITY) {
            let body = self.slabs.allocate(Class::BODY);
            *self.slabs.links_mut(body) = Links { before, after: Handle::NONE };
            self.slabs.bytes_mut(body)[size_of::<Links>()..][..piece.len()].copy_from_slice(piece);
            self.set_body_after(before, body);
            before = body;
        }
    }

    /// Returns the item's whole pages, for the caller to reuse or drop.
    pub fn free(&mut self, head: Handle) -> Pages {
        let item = self.item(head);
        let (mut next, slot) = (item.first_body(), item.pages_slot());
        self.slabs.free(head);
        while let Some(body) = next {
            next = self.slabs.links(body).after.some();
            self.slabs.free(body);
        }
        let pages = slot.map(|slot| self.large.remove(slot)).unwrap_or_default();
        self.large_pages -= pages.len() / PAGE_BYTES;
        pages
    }

    /// Copies a chunk off a page that is being emptied, and mends its chain.
    pub fn move_chunk(&mut self, from: Handle) -> Handle {
        let to = self.slabs.copy_out(from);
        let next_body = if self.slabs.class_of(to).holds_heads() {
            self.item(to).first_body()
        } else {
            let Links { before, after } = self.slabs.links(to);
            self.set_body_after(before, to);
            after.some()
        };
        if let Some(body) = next_body {
            self.slabs.links_mut(body).before = to;
        }
        to
    }

    fn set_body_after(&mut self, chunk: Handle, body: Handle) {
        if self.slabs.class_of(chunk).holds_heads() {
            self.chain_mut(chunk).first_body = body;
        } else {
            self.slabs.links_mut(chunk).after = body;
        }
    }

    fn chain_mut(&mut self, head: Handle) -> &mut Chain {
        let start = Header::BYTES + usize::from(self.slabs.header(head).key_len);
        Chain::mut_from_prefix(&mut self.slabs.bytes_mut(head)[start..]).expect("a whole chunk").0
    }
}
