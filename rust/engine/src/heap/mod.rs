//! Slab storage: writing items into chunks and pages, freeing them, moving them, and sampling them.

mod attachments;
mod class;
mod handle;
mod header;
mod item;
mod layout;
mod slabs;
mod stub;

use std::sync::Arc;

use fastrand::Rng;
use zerocopy::{FromBytes, IntoBytes};

use self::attachments::{Attachments, Large};
pub use self::class::{CLASS_COUNT, Class};
pub use self::handle::Handle;
pub use self::header::{Header, Mark, Marks};
pub use self::item::Item;
use self::layout::{BODY_CAPACITY, Chain};
pub use self::layout::{Layout, fits};
use self::slabs::Links;
pub use self::slabs::Slabs;
pub use self::stub::Stub;
use crate::codec::Dictionary;
use crate::memory::{PAGE_BYTES, Page, Pages, Value};
use crate::time::{Deadline, Now};

pub struct Heap {
    slabs: Slabs,
    attachments: Attachments,
    large_pages: usize,
}

impl Heap {
    pub fn new() -> Self {
        Self { slabs: Slabs::new(), attachments: Attachments::default(), large_pages: 0 }
    }

    #[inline(always)]
    pub fn slabs(&self) -> &Slabs {
        &self.slabs
    }

    #[inline(always)]
    pub fn header_mut(&mut self, head: Handle) -> &mut Header {
        self.slabs.header_mut(head)
    }

    #[inline(always)]
    pub fn item(&self, head: Handle) -> Item<'_> {
        Item::at(head, &self.slabs, &self.attachments)
    }

    /// The items on a page of heads. It is quicker than looking up each.
    #[inline(always)]
    pub fn items_on(&self, page: usize) -> impl Iterator<Item = (Handle, Item<'_>)> {
        let item = |chunk| Item::in_chunk(chunk, &self.slabs, &self.attachments);
        self.slabs.contents(page).map(move |(head, chunk)| (head, item(chunk)))
    }

    /// The pages that large values fill.
    pub fn large_pages(&self) -> usize {
        self.large_pages
    }

    /// Whether bodies and whole pages take a quarter of the memory or more.
    #[inline]
    pub fn has_many_chains(&self) -> bool {
        let chained = self.slabs.pages_in(Class::BODY) + self.large_pages;
        chained * 4 >= self.slabs.page_count() + self.large_pages
    }

    /// All the memory held, in pages.
    #[inline]
    pub fn page_count(&self) -> usize {
        let overhead = self.attachments.large.len() * Pages::OVERHEAD_BYTES / PAGE_BYTES;
        self.slabs.page_count() + self.large_pages + overhead
    }

    /// The spare pages that `add` would cut into chunks.
    #[inline(always)]
    pub fn spare_pages_needed(&self, layout: Layout) -> usize {
        usize::from(self.slabs.free_chunks(layout.head) == 0)
            + (layout.bodies.saturating_sub(self.slabs.free_chunks(Class::BODY)))
                .div_ceil(Class::BODY.chunks_per_page())
    }

    #[inline(always)]
    pub fn add(&mut self, header: &Header, key: &[u8], value: &mut Value) -> Handle {
        let head = self.slabs.allocate(Layout::of(key.len(), value.flags, value.len()).head);
        self.write(head, header, key, value);
        head
    }

    /// Fills a head of the right class, which has no bodies or pages yet. It takes the value's pages.
    pub fn write(&mut self, head: Handle, header: &Header, key: &[u8], value: &mut Value) {
        let value_len = value.len();
        let layout = Layout::of(key.len(), value.flags, value_len);
        self.slabs.sweep_by(head, header.deadline());
        let (stored, rest) =
            Header::mut_from_prefix(self.slabs.bytes_mut(head)).expect("a whole chunk");
        *stored = *header;
        stored.set_key_len(key.len());
        stored.set(Mark::Flagged, value.flags != 0);
        stored.set_inline_len(layout.is_inline().then_some(value_len));
        let (prefix, rest) = rest.split_at_mut(stored.prefix_len());
        prefix[..key.len()].copy_from_slice(key);
        if let Ok(flags) = <&mut [u8; 4]>::try_from(&mut prefix[key.len()..]) {
            *flags = value.flags.to_ne_bytes();
        }
        if layout.is_inline() {
            return rest[..value_len].copy_from_slice(value.tail);
        }
        let (odd_bytes, more) = value.tail.split_at(layout.bytes_in_head);
        rest[size_of::<Chain>()..][..odd_bytes.len()].copy_from_slice(odd_bytes);
        let slot = if value.pages.is_empty() {
            0
        } else {
            self.attachments.large.insert(Large { head, pages: std::mem::take(&mut value.pages) })
        };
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

    /// For an item that has a stub already.
    pub fn set_stub(&mut self, head: Handle, stub: Stub) {
        let start = Header::BYTES + self.slabs.header(head).prefix_len();
        stub.write_to_prefix(&mut self.slabs.bytes_mut(head)[start..]).expect("a whole chunk");
    }

    /// Returns the item's whole pages, for the caller to reuse or drop.
    pub fn free(&mut self, head: Handle) -> Pages {
        let item = self.item(head);
        let (mut next, slot) = (item.first_body(), item.pages_slot());
        self.slabs.free(head);
        while let Some(body) = next {
            // Most likely the next value will be written over it.
            self.slabs.lines(body).prefetch();
            next = self.slabs.links(body).after.some();
            self.slabs.free(body);
        }
        let pages = slot.map(|slot| self.attachments.large.remove(slot).pages).unwrap_or_default();
        self.large_pages -= pages.len() / PAGE_BYTES;
        pages
    }

    /// A page whose chunks fit in the holes of others. `move_chunk` must take each of them off it.
    #[inline]
    pub fn begin_compaction(&mut self) -> Option<usize> {
        self.slabs.begin_compaction()
    }

    pub fn end_compaction(&mut self, page: usize) {
        self.slabs.remove_page(page);
    }

    /// Pages on their way between the pool and a class, during one operation.
    #[inline(always)]
    pub fn spare_pages(&mut self) -> &mut Vec<Page> {
        self.slabs.spare_pages()
    }

    /// It cannot be used afterwards.
    pub fn take_pages(&mut self) -> Vec<Page> {
        self.slabs.take_pages()
    }

    /// Has the sweep visit this item's page once `deadline` has passed.
    pub fn sweep_by(&mut self, head: Handle, deadline: Deadline) {
        self.slabs.sweep_by(head, deadline);
    }

    /// A page that may hold a dead item. The caller removes those, and calls `sweep_by` for the rest.
    #[inline]
    pub fn take_due_page(&mut self, now: Now) -> Option<usize> {
        self.slabs.take_due_page(now)
    }

    /// Every item is dead, so every page is due, and no dictionary is needed.
    pub fn flush(&mut self) {
        self.attachments.release_all_dictionaries();
        self.slabs.sweep_every_page();
    }

    pub fn retain_dictionary(&mut self, dictionary: &Arc<Dictionary>) {
        self.attachments.retain_dictionary(dictionary);
    }

    #[inline(always)]
    pub fn release_dictionary(&mut self, head: Handle) {
        self.attachments.release_dictionary(self.item(head).dictionary_id());
    }

    /// Copies a chunk off a page that is being emptied, and mends its chain.
    pub fn move_chunk(&mut self, from: Handle) -> Handle {
        let to = self.slabs.copy_out(from);
        let next_body = if self.slabs.class_of(to).holds_heads() {
            self.item(to).pages_slot().inspect(|&slot| self.attachments.large[slot].head = to);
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

    /// About `size` of the `items` here, each with the number that it stands for. The larger an
    /// item, the likelier it is to be drawn.
    pub fn sample(&self, size: usize, items: usize, random: &mut Rng) -> Vec<(Handle, f32)> {
        let slabs = &self.slabs;
        if items <= size {
            return (0..slabs.page_numbers())
                .flat_map(|page| slabs.heads_on(page))
                .map(|head| (head, 1.0))
                .collect();
        }
        // Whole pages have no way back to their item, so those items are drawn from their own list.
        let large_draws = (size * self.large_pages).div_ceil(self.page_count());
        let (slots, draws) =
            (self.attachments.large.capacity(), (size - large_draws).max(size / 4));
        let stride = (self.attachments.large.len() / large_draws.max(1)).max(1);
        let large = (random.usize(..stride)..slots)
            .step_by(stride)
            .filter_map(|slot| self.attachments.large.get(slot));
        let mut sample: Vec<_> = large.map(|large| (large.head, stride as f32)).collect();

        let chunks: Vec<_> = (0..draws).filter_map(|_| slabs.random_chunk(random)).collect();
        chunks.iter().for_each(|&chunk| slabs.prefetch(chunk, 1));
        let bytes_per_draw = (slabs.page_count() * PAGE_BYTES) as f32 / chunks.len() as f32;
        for mut chunk in chunks.into_iter().filter(|&chunk| slabs.is_in_use(chunk)) {
            while !slabs.class_of(chunk).holds_heads() {
                chunk = slabs.links(chunk).before;
            }
            let layout = self.item(chunk).layout();
            if layout.whole_pages == 0 {
                sample.push((chunk, bytes_per_draw / layout.footprint() as f32));
            }
        }
        sample
    }

    fn set_body_after(&mut self, chunk: Handle, body: Handle) {
        if self.slabs.class_of(chunk).holds_heads() {
            self.chain_mut(chunk).first_body = body;
        } else {
            self.slabs.links_mut(chunk).after = body;
        }
    }

    fn chain_mut(&mut self, head: Handle) -> &mut Chain {
        let start = Header::BYTES + self.slabs.header(head).prefix_len();
        Chain::mut_from_prefix(&mut self.slabs.bytes_mut(head)[start..]).expect("a whole chunk").0
    }
}
