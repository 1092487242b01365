//! The table's side of prefetching: where an operation on a key will most likely go.

use super::Table;
use crate::memory::Lines;
use crate::table::handle::Handle;
use crate::table::item::Item;

impl Table {
    /// The cache line that a search for this hash begins with.
    #[inline]
    pub fn index_line(&self, hash: u64) -> Lines {
        self.index.line(hash)
    }

    /// The head of the item that a search for this hash will most likely find.
    #[inline(always)]
    pub fn item_lines(&self, hash: u64) -> Option<Lines> {
        self.likely_head(hash).map(|head| self.heap.slabs.lines(head))
    }

    /// What `item_lines` has to read after the index.
    pub fn slot_line(&self, hash: u64) -> Option<Lines> {
        self.likely_head(hash).map(|head| self.heap.slabs.slot_line(head))
    }

    /// The item that `item_lines` is about. It may be another key's.
    #[inline]
    pub fn likely_item(&self, hash: u64) -> Option<Item<'_>> {
        self.likely_head(hash).map(|head| self.item(head))
    }

    /// As of the last change in pages.
    #[inline]
    pub fn has_many_chains(&self) -> bool {
        self.has_many_chains
    }

    /// Finds the likely item when nothing is in the cache, and starts loading its head.
    pub fn prefetch_likely_head(&self, hash: u64) -> Option<Handle> {
        self.index.segment_lines().prefetch();
        self.likely_head(hash).inspect(|&head| self.heap.slabs.lines(head).prefetch())
    }

    /// Starts loading what it takes to remove an item. The ways through its pages and through its
    /// bodies are followed side by side.
    pub fn prefetch_removal(&self, head: Handle) {
        let (slabs, item) = (&self.heap.slabs, self.item(head));
        self.inventory.prefetch(item);
        slabs.prefetch_state(head);
        let mut next = item.first_body().inspect(|&body| slabs.prefetch(body, 1));
        item.pages().inspect(|pages| pages.list_lines().prefetch());
        while let Some(body) = next {
            slabs.prefetch_state(body);
            next = slabs.links(body).after.some();
        }
    }

    #[inline(always)]
    fn likely_head(&self, hash: u64) -> Option<Handle> {
        self.index.find(hash, |_| true)
    }
}
