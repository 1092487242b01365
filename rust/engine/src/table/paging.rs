//! The pages that a table holds: taking them from the pool, and giving them back.

use super::Table;
use crate::heap::{Handle, Heap, Layout};
use crate::key::KeyHasher;

/// The most pages that background work frees by compaction in one hold of the lock.
const COMPACTIONS_PER_HOLD: usize = 4;

impl Table {
    /// Ends an operation: charges the pool for the pages gained, and returns their number.
    #[inline(always)]
    pub fn settle(&mut self) -> isize {
        if self.is_unsettled { self.settle_pages() } else { 0 }
    }

    fn settle_pages(&mut self) -> isize {
        self.is_unsettled = false;
        let growth = self.growth();
        if growth != 0 {
            self.has_many_chains = self.heap.has_many_chains();
            self.charged = self.charged.wrapping_add_signed(growth);
            self.config.pool.charge(growth);
        }
        // One stays, since a write into a full cache reserves it and then seldom needs it.
        if let spare @ [_, _, ..] = &self.heap.spare_pages()[..] {
            let surplus = 1..spare.len();
            self.config.pool.give_back(self.heap.spare_pages().drain(surplus));
        }
        growth
    }

    /// Frees a page by moving its chunks into holes. False if no class has enough of them.
    #[inline]
    pub fn compact(&mut self) -> bool {
        self.heap.begin_compaction().map(|page| self.evacuate(page)).is_some()
    }

    /// Frees a few such pages, after a batch of items has shrunk.
    pub fn compact_after_batch(&mut self) {
        (0..COMPACTIONS_PER_HOLD).take_while(|_| self.compact()).count();
    }

    fn evacuate(&mut self, page: usize) {
        self.is_unsettled = true;
        for from in self.heap.slabs().chunks_on(page).collect::<Vec<_>>() {
            if !self.heap.slabs().class_of(from).holds_heads() {
                self.heap.move_chunk(from);
                continue;
            }
            self.leave(from);
            let to = self.heap.move_chunk(from);
            self.index.replace(self.hash_of(to), from, to);
            self.schedule_sweep(to);
            self.enter(to);
        }
        self.heap.end_compaction(page);
    }

    /// Sees to it that adding such an item cannot fail. False if the system has no memory.
    #[inline(always)]
    pub(super) fn reserve(&mut self, hash: u64, layout: Layout) -> bool {
        self.is_unsettled = true;
        let (needed, spare) = (self.spare_pages_needed(hash, layout), self.heap.spare_pages());
        spare.len() >= needed || self.config.pool.take(needed, spare)
    }

    /// How many more pages than the limit allows it would take to add such an item.
    #[inline(always)]
    pub(super) fn shortfall(&self, hash: u64, layout: Layout) -> usize {
        let needed = self.spare_pages_needed(hash, layout) + layout.whole_pages;
        if needed == 0 {
            return 0;
        }
        // A debt that others have run up is theirs to pay.
        needed.saturating_add_signed(self.growth() - self.config.pool.balance().max(0))
    }

    /// The pages gained since the last `settle`.
    #[inline]
    pub(super) fn growth(&self) -> isize {
        (self.heap.page_count() + self.index.page_count()) as isize - self.charged as isize
    }

    #[inline]
    pub(super) fn split_index_if_full(&mut self, hash: u64) {
        if self.index.is_full_at(hash) {
            let page = self.heap.spare_pages().pop().expect("pages were reserved");
            self.index.split(hash, page, |heads| rehash(&self.heap, &self.config.hasher, heads));
        }
    }

    #[inline]
    pub(super) fn merge_index_if_sparse(&mut self, hash: u64) {
        let freed = self.index.merge(hash, |heads| rehash(&self.heap, &self.config.hasher, heads));
        self.heap.spare_pages().extend(freed);
    }

    #[inline(always)]
    fn spare_pages_needed(&self, hash: u64, layout: Layout) -> usize {
        self.heap.spare_pages_needed(layout) + usize::from(self.index.is_full_at(hash))
    }
}

fn rehash(heap: &Heap, hasher: &KeyHasher, heads: &[Handle]) -> Vec<u64> {
    let mut hashes = Vec::with_capacity(heads.len());
    for batch in heads.chunks(32) {
        batch.iter().for_each(|&head| heap.slabs().prefetch(head, 2));
        hashes.extend(batch.iter().map(|&head| hasher.key(heap.item(head).key()).hash()));
    }
    hashes
}
