//! Where an operation will most likely go, so that it can be loaded ahead. All of it is only a hint.

use super::Table;
use crate::heap::Handle;
use crate::key::Key;
use crate::memory::Lines;

impl Table {
    /// Where a search for the key begins.
    #[inline(always)]
    pub fn bucket_line(&self, key: &Key) -> Lines {
        self.index.line(key.hash())
    }

    /// The head of the item that a search for the key will most likely find.
    #[inline(always)]
    pub fn item_lines(&self, key: &Key) -> Option<Lines> {
        self.likely_head(key).map(|head| self.heap.slabs().lines(head))
    }

    /// What a miss reads in its place.
    #[inline(always)]
    pub fn miss_line(&self, key: &Key) -> Lines {
        self.departures.line(key.hash())
    }

    /// Whether it is worth loading in the further rounds of `slot_line` and `chain_lines`.
    #[inline]
    pub fn has_many_chains(&self) -> bool {
        self.has_many_chains
    }

    /// What `item_lines` has to read after the index.
    pub fn slot_line(&self, key: &Key) -> Option<Lines> {
        self.likely_head(key).map(|head| self.heap.slabs().slot_line(head))
    }

    /// Where a read goes on from the head.
    #[inline]
    pub fn chain_lines(&self, key: &Key) -> Option<[Lines; 3]> {
        self.likely_head(key).map(|head| self.item(head).lines())
    }

    /// Starts loading what this eviction and the next will touch.
    #[inline(always)]
    pub(super) fn prefetch_evictions(&self, hash: u64) {
        let next = self.hand.next_candidate().filter(|&head| self.heap.slabs().is_head(head));
        for hash in [hash].into_iter().chain(next.map(|head| self.hash_of(head))) {
            self.index.line(hash).prefetch();
            self.departures.line(hash).prefetch();
        }
        // Most likely a new item will be written over it.
        next.inspect(|&head| self.heap.slabs().lines(head).prefetch());
    }

    #[inline(always)]
    fn likely_head(&self, key: &Key) -> Option<Handle> {
        self.index.find(key.hash(), |_| true)
    }
}
