//! The heap, the index and the eviction order, kept in agreement behind one type.
//!
//! Every item passes `enter` and `leave`, so whatever counts items stands there. A handle is good
//! until its item is removed or converted, or the next `compact`.

mod compressing;
mod evicting;
#[cfg(test)]
mod invariants;
mod prefetching;

use std::sync::Arc;

use memglass_families::FamilyId;

use super::backlog::Backlog;
use super::class::Class;
use super::hand::Hand;
use super::handle::Handle;
use super::header::{Header, Mark};
use super::heap::Heap;
use super::index::Index;
use super::inventory::Inventory;
use super::item::Item;
use super::layout::Layout;
use super::ledger::Ledger;
use super::replica::{Lease, Replica};
use super::signposts::Signposts;
use crate::config::Config;
use crate::eviction::{Policy, Recency};
use crate::key::{Key, KeyHasher};
use crate::memory::{Pages, Pool, Value};
use crate::time::{Deadline, Now};

/// In this order, so that what a hit reads shares cache lines with the lock.
#[repr(C)]
pub struct Table {
    /// Items written up to this time are flushed. Kept this way, a flush visits none of them.
    flushed_through_ms: u64,
    /// Whether pages may have come or gone since the last `settle`.
    is_unsettled: bool,
    /// Whether a read is likely enough to go beyond its item's head.
    has_many_chains: bool,
    index: Index,
    ledger: Ledger,
    heap: Heap,
    /// On the one item that has a replica.
    lease: Option<Lease>,
    policy: Policy,
    /// The pages that the pool has been charged for.
    charged: usize,
    hand: Hand,
    hasher: KeyHasher,
    pool: Arc<Pool>,
    backlog: Backlog,
    inventory: Inventory,
}

impl Table {
    /// `None` if the system has no memory for the index.
    pub fn new(
        pool: Arc<Pool>,
        hasher: KeyHasher,
        policy: Policy,
        config: &Config,
    ) -> Option<Self> {
        let mut first_page = Vec::new();
        pool.take(1, &mut first_page);
        let mut table = Self {
            flushed_through_ms: 0,
            is_unsettled: true,
            has_many_chains: false,
            index: Index::new(first_page.pop()?),
            charged: 0,
            ledger: Ledger::new(policy.quotas().clone()),
            heap: Heap::new(),
            lease: None,
            policy,
            hand: Hand::new(hasher.key(&[]).hash),
            hasher,
            pool,
            inventory: Inventory::new(config.track_sizes),
            backlog: Backlog::new(config.compresses()),
        };
        table.settle();
        Some(table)
    }

    // Finding and reading

    /// The key's item, dead or alive.
    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<Handle> {
        self.index.find(
            key.hash,
            #[inline(always)]
            |head| self.item(head).key() == key.bytes,
        )
    }

    /// An item whose key has this hash.
    pub fn find_hash(&self, hash: u64) -> Option<Handle> {
        self.index.find(hash, |head| self.hash_of(head) == hash)
    }

    #[inline(always)]
    pub fn item(&self, head: Handle) -> Item<'_> {
        self.heap.item(head)
    }

    #[inline(always)]
    pub fn hash_of(&self, head: Handle) -> u64 {
        self.hasher.key(self.item(head).key()).hash
    }

    #[inline(always)]
    pub fn is_dead(&self, head: Handle, now: Now) -> bool {
        self.heap.slabs.header(head).is_dead(now, self.flushed_through_ms)
    }

    pub fn is_flushed(&self, head: Handle) -> bool {
        self.heap.slabs.header(head).written_ms() <= self.flushed_through_ms
    }

    pub fn flushed_through_ms(&self) -> u64 {
        self.flushed_through_ms
    }

    pub fn signposts(&self) -> Arc<Signposts> {
        self.index.signposts.clone()
    }

    /// See `Index::scan`.
    pub fn scan(&self, bucket: usize, from: u64, visit: impl FnMut(Handle)) -> Option<u64> {
        self.index.scan(bucket, from, |head| self.hash_of(head), visit)
    }

    /// One more than the highest page number.
    pub fn page_numbers(&self) -> usize {
        self.heap.slabs.page_numbers()
    }

    /// The items whose heads lie on a page.
    pub fn heads_on(&self, page: usize) -> impl Iterator<Item = Handle> {
        self.heap.slabs.heads_on(page)
    }

    // Entering and leaving

    /// Adds an item whose key is absent, after `reserve`. It overdraws the pool if need be. The
    /// header's stamp says how many ticks ago the item is to count as last used.
    pub fn insert(&mut self, key: Key, header: &mut Header, value: &mut Value) -> Handle {
        if self.index.is_full_at(key.hash) {
            let page = self.heap.slabs.spare.pop().expect("pages were reserved");
            self.index.split(key.hash, page, |heads| rehash(&self.heap, &self.hasher, heads));
        }
        self.policy.admit(Layout::of(key.bytes.len(), value.flags, value.len()).footprint());
        let Recency { stamp: age, uses } = header.recency();
        header.set_recency(Recency { stamp: self.policy.stamp_at_age(age), uses });
        let head = self.heap.add(header, key.bytes, value);
        self.index.insert(key.hash, head);
        self.enter(head);
        head
    }

    /// Puts a new version of a live item in its chunk. Their layouts are interchangeable.
    pub fn overwrite(&mut self, head: Handle, key: Key, header: &mut Header, value: &mut Value) {
        let old = self.heap.item(head);
        header
            .set_recency(Recency { stamp: self.policy.renew(&old.profile()), ..header.recency() });
        self.leave(head);
        self.heap.write(head, header, key.bytes, value);
        self.enter(head);
    }

    /// Returns the item's whole pages.
    pub fn remove(&mut self, head: Handle, hash: u64) -> Pages {
        self.is_unsettled = true;
        self.leave(head);
        self.policy.release(&self.heap.item(head).profile());
        self.index.remove(hash, head);
        let pages = self.heap.free(head);
        let freed = self.index.merge(hash, |heads| rehash(&self.heap, &self.hasher, heads));
        self.heap.slabs.spare.extend(freed);
        pages
    }

    /// Kills every item written up to `ms`, and leaves their removal to the sweep.
    pub fn flush_through(&mut self, ms: u64) {
        self.flushed_through_ms = ms;
        self.lease = None;
        self.ledger.flush(&self.inventory);
        self.inventory.clear();
        self.heap.attachments.release_all_dictionaries();
        self.heap.slabs.sweep_every_page();
    }

    #[inline(always)]
    fn enter(&mut self, head: Handle) {
        let item = self.heap.item(head);
        self.inventory.count(item, 1);
        self.ledger.enter(item, head);
        self.backlog.offer(item, head);
    }

    /// A flushed item has left with its flush.
    #[inline(always)]
    fn leave(&mut self, head: Handle) {
        self.end_lease(head);
        let item = self.heap.item(head);
        if item.header.written_ms() > self.flushed_through_ms {
            self.inventory.count(item, -1);
            self.ledger.leave(item);
            self.heap.attachments.release_dictionary(item.dictionary_id());
        }
    }

    /// A copy of an item that is good until the item changes, or another one is copied.
    pub fn replicate(&mut self, head: Handle) -> Option<Arc<Replica>> {
        if self.lease.as_ref().is_none_or(|lease| lease.head != head) {
            self.lease = Some(Lease::of(head, self.item(head))?);
        }
        self.lease.as_ref().map(|lease| lease.replica.clone())
    }

    #[inline]
    fn end_lease(&mut self, head: Handle) {
        self.lease.take_if(|lease| lease.head == head);
    }

    // Changing an item in place

    pub fn set_deadline(&mut self, head: Handle, deadline: Deadline) {
        self.end_lease(head);
        self.heap.slabs.set_deadline(head, deadline);
    }

    pub fn set_cas(&mut self, head: Handle, cas: u64) {
        self.end_lease(head);
        self.heap.slabs.header_mut(head).cas = cas;
    }

    pub fn set_mark(&mut self, head: Handle, mark: Mark, on: bool) {
        self.end_lease(head);
        self.heap.slabs.header_mut(head).set(mark, on);
    }

    /// Notes what clients can see of a read. A hot item's header is left clean, so that cores can
    /// share its cache line.
    #[inline(always)]
    pub fn note_read(&mut self, head: Handle, now: Now) {
        let header = self.heap.slabs.header_mut(head);
        if !header.is(Mark::Fetched) || header.accessed_seconds() < now.seconds() {
            header.set_accessed_seconds(now.seconds().max(header.accessed_seconds()));
            header.set(Mark::Fetched, true);
        }
    }

    /// Notes that a request has needed an item.
    #[inline(always)]
    pub fn note_use(&mut self, head: Handle) {
        let item = self.heap.item(head);
        if !(item.header.was_used() && self.policy.is_current(item.header.recency())) {
            let recency = self.policy.hit(&item.profile());
            let header = self.heap.slabs.header_mut(head);
            header.set_recency(recency);
            header.set_used(true);
        }
    }

    /// Moves an item that has not been flushed to another family.
    pub fn relabel(&mut self, head: Handle, family: FamilyId) {
        let item = self.heap.item(head);
        self.inventory.count(item, -1);
        self.ledger.leave(item);
        self.end_lease(head);
        self.heap.slabs.header_mut(head).set_family(family);
        self.enter(head);
    }

    // Memory

    /// Sees to it that `insert` cannot fail. False if the system has no memory.
    #[inline(always)]
    pub fn reserve(&mut self, hash: u64, layout: Layout) -> bool {
        self.is_unsettled = true;
        let needed = self.spare_pages_needed(hash, layout);
        let spare = &mut self.heap.slabs.spare;
        spare.len() >= needed || self.pool.take(needed, spare)
    }

    /// How many more pages than the limit allows it would take to insert such an item.
    #[inline(always)]
    pub fn shortfall(&self, hash: u64, layout: Layout) -> usize {
        let needed = self.spare_pages_needed(hash, layout) + layout.whole_pages;
        if needed == 0 {
            return 0;
        }
        // A debt that others have run up is theirs to pay.
        needed.saturating_add_signed(self.growth() - self.pool.balance().max(0))
    }

    /// The pages gained since the last `settle`.
    #[inline]
    pub fn growth(&self) -> isize {
        self.page_count() as isize - self.charged as isize
    }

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
            self.charged = self.page_count();
            self.pool.charge(growth);
        }
        // One stays, since a write into a full cache reserves it and then seldom needs it.
        if self.heap.slabs.spare.len() > 1 {
            self.pool.give_back(self.heap.slabs.spare.drain(1..));
        }
        growth
    }

    /// Frees a page by moving its chunks into holes. False if no class has enough of them.
    #[inline]
    pub fn compact(&mut self) -> bool {
        self.heap.slabs.begin_compaction().map(|page| self.evacuate(page)).is_some()
    }

    fn evacuate(&mut self, page: usize) {
        self.is_unsettled = true;
        for from in self.heap.slabs.chunks_on(page).collect::<Vec<_>>() {
            self.end_lease(from);
            let to = self.heap.move_chunk(from);
            if self.heap.slabs.class_of(to).holds_heads() {
                self.index.replace(self.hash_of(to), from, to);
                self.schedule_sweep(to);
                self.ledger.note_move(self.heap.item(to), to);
                self.backlog.offer(self.heap.item(to), to);
            }
        }
        self.heap.slabs.remove_page(page);
    }

    /// The dead items of one page that is due for a sweep at `due`, if any page is. The caller
    /// removes them.
    #[inline]
    pub fn next_dead(&mut self, due: Now, now: Now) -> Option<Vec<Handle>> {
        let page = self.heap.slabs.take_due_page(due)?;
        let mut heads: Vec<_> = self.heads_on(page).collect();
        heads.retain(|&head| {
            let dead = self.is_dead(head, now);
            if !dead {
                self.schedule_sweep(head);
            }
            dead
        });
        Some(heads)
    }

    // Statistics

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    #[inline]
    pub fn page_count(&self) -> usize {
        self.heap.page_count() + self.index.page_count()
    }

    pub fn index_pages(&self) -> usize {
        self.index.page_count()
    }

    /// The pages of a class, and the free chunks in them.
    pub fn occupancy(&self, class: Class) -> (usize, usize) {
        let large = if class == Class::PAGE { self.heap.large_pages() } else { 0 };
        (self.heap.slabs.pages_in(class) + large, self.heap.slabs.free_chunks(class))
    }

    /// How long the idlest of a few items has been idle.
    pub fn longest_idle_seconds(&self, now: Now) -> u32 {
        let sample = self.heap.sample(32, self.policy.items(), &mut fastrand::Rng::with_seed(0));
        let live = sample.into_iter().filter(|&(head, _)| !self.is_dead(head, now));
        live.map(|(head, _)| self.item(head).idle_seconds(now)).max().unwrap_or(0)
    }

    #[inline(always)]
    fn spare_pages_needed(&self, hash: u64, layout: Layout) -> usize {
        self.heap.spare_pages_needed(layout) + usize::from(self.index.is_full_at(hash))
    }

    fn schedule_sweep(&mut self, head: Handle) {
        let due = if self.is_flushed(head) { Deadline::PAST } else { self.item(head).deadline() };
        self.heap.slabs.sweep_by(head, due);
    }
}

fn rehash(heap: &Heap, hasher: &KeyHasher, heads: &[Handle]) -> Vec<u64> {
    let mut hashes = Vec::with_capacity(heads.len());
    for batch in heads.chunks(32) {
        batch.iter().for_each(|&head| heap.slabs.prefetch(head, 2));
        hashes.extend(batch.iter().map(|&head| hasher.key(heap.item(head).key()).hash));
    }
    hashes
}
