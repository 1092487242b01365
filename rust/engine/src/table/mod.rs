//! One shard's heap, index and eviction order, kept in agreement behind one type.
//!
//! Every item passes `enter` and `leave`, so whatever counts items stands there. A handle is good
//! until its item is removed or converted, or the next compaction.

mod backlog;
mod candidate;
mod compressing;
mod config;
mod departures;
mod evicting;
mod family_hand;
mod invariants;
mod inventory;
mod leaving;
mod paging;
mod prefetching;
mod quota_use;
mod sparing;
mod stubs;
mod tiering;
mod writing;

use fastrand::Rng;
use memglass_eviction::{Hand, Policy};
use memglass_families::FamilyId;
use memglass_journal::Reason;

use self::backlog::Backlog;
pub use self::candidate::{Candidate, Form};
pub use self::config::TableConfig;
pub use self::departures::Departures;
pub use self::inventory::{Holding, Inventory};
pub use self::leaving::{Cause, Leaving};
use self::quota_use::QuotaUse;
use self::sparing::Sparing;
pub use self::stubs::FlashHolding;
use self::stubs::Stubs;
pub use self::tiering::Victim;
use crate::heap::{Class, Handle, Heap, Item, Mark, Slabs};
use crate::index::Index;
use crate::key::Key;
use crate::memory::PAGE_BYTES;
use crate::time::{Deadline, Now};

/// The most removals and compactions in one call, since the caller holds a lock.
const MAX_STEPS: usize = 256;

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
    quota_use: QuotaUse,
    heap: Heap,
    policy: Policy,
    /// The pages that the pool has been charged for.
    charged: usize,
    departures: Departures,
    hand: Hand<Handle>,
    sparing: Sparing,
    random: Rng,
    config: TableConfig,
    /// The latest time that a write has brought. Each worker reads the clock for itself.
    latest_write_ms: u64,
    /// The hashes of keys written in the very millisecond of the last flush, and so dated after it.
    postdated: Vec<u64>,
    backlog: Backlog,
    inventory: Inventory,
    stubs: Stubs,
}

impl Table {
    /// What it holds beside its own fields, however few its items.
    pub const BOXED_BYTES: usize =
        Inventory::BOXED_BYTES + Slabs::BOXED_BYTES + Policy::BOXED_BYTES;
    /// What a page costs, with its entries in the lists of pages.
    pub const GROSS_PAGE_BYTES: usize = PAGE_BYTES + Slabs::BYTES_PER_PAGE;

    /// `None` if the system has no memory for the index.
    pub fn new(config: TableConfig, policy: Policy, now: Now) -> Option<Self> {
        let mut first_page = Vec::new();
        config.pool.take(1, &mut first_page);
        let mut table = Self {
            flushed_through_ms: 0,
            is_unsettled: true,
            has_many_chains: false,
            index: Index::new(first_page.pop()?),
            quota_use: QuotaUse::new(policy.quotas().clone()),
            heap: Heap::new(),
            policy,
            charged: 0,
            departures: Departures::new(config.departure_bytes, now),
            hand: Hand::default(),
            sparing: Sparing::default(),
            random: Rng::with_seed(config.hasher.key(&[]).hash()),
            latest_write_ms: 0,
            postdated: Vec::new(),
            backlog: Backlog::new(config.compression),
            inventory: Inventory::new(config.track_sizes),
            stubs: Stubs::default(),
            config,
        };
        table.settle();
        Some(table)
    }

    // Finding and reading

    /// The key's item, dead or alive.
    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<Handle> {
        self.index.find(
            key.hash(),
            #[inline(always)]
            |head| self.item(head).key() == key.bytes,
        )
    }

    #[inline(always)]
    pub fn item(&self, head: Handle) -> Item<'_> {
        self.heap.item(head)
    }

    #[inline(always)]
    pub fn is_dead(&self, head: Handle, now: Now) -> bool {
        self.heap.slabs().header(head).is_dead(now, self.flushed_through_ms)
    }

    pub fn is_flushed(&self, head: Handle) -> bool {
        self.heap.slabs().header(head).written_ms() <= self.flushed_through_ms
    }

    /// Why a key has no item.
    pub fn why_absent(&self, key: Key) -> Reason {
        self.departures.reason(key.hash())
    }

    pub fn departures(&self) -> &Departures {
        &self.departures
    }

    /// Visits the items of one bucket in the index's segment for `from`. Returns the next `from`.
    pub fn scan(&self, bucket: usize, from: u64, visit: impl FnMut(Handle)) -> Option<u64> {
        self.index.scan(bucket, from, |head| self.hash_of(head), visit)
    }

    /// One more than the highest page number.
    pub fn page_numbers(&self) -> usize {
        self.heap.slabs().page_numbers()
    }

    /// The items whose heads lie on a page.
    pub fn heads_on(&self, page: usize) -> impl Iterator<Item = Handle> {
        self.heap.slabs().heads_on(page)
    }

    #[inline(always)]
    pub fn hash_of(&self, head: Handle) -> u64 {
        self.config.hasher.key(self.item(head).key()).hash()
    }

    // Counting items in and out. A flushed item has left with its flush.

    #[inline(always)]
    fn enter(&mut self, head: Handle) {
        let item = self.heap.item(head);
        if item.header().written_ms() > self.flushed_through_ms {
            self.inventory.count(item, 1);
            self.quota_use.enter(item, head);
            self.backlog.consider(item, head, &self.policy);
            if item.is_on_flash() {
                self.stubs.count(item, head, 1);
            }
        }
    }

    #[inline(always)]
    fn leave(&mut self, head: Handle) {
        let item = self.heap.item(head);
        if item.header().written_ms() > self.flushed_through_ms {
            self.inventory.count(item, -1);
            self.quota_use.leave(item);
            if item.is_on_flash() {
                self.stubs.count(item, head, -1);
            }
        }
    }

    /// For an item whose value is about to be freed or written over.
    #[inline(always)]
    fn leave_for_good(&mut self, head: Handle) {
        self.leave(head);
        if !self.is_flushed(head) {
            self.heap.release_dictionary(head);
        }
    }

    // Changing an item in place

    pub fn set_deadline(&mut self, head: Handle, deadline: Deadline) {
        let header = self.heap.header_mut(head);
        *header = header.with_deadline(deadline);
        self.heap.sweep_by(head, deadline);
    }

    pub fn set_cas(&mut self, head: Handle, cas: u64) {
        self.heap.header_mut(head).set_cas(cas);
    }

    pub fn set_mark(&mut self, head: Handle, mark: Mark, on: bool) {
        self.heap.header_mut(head).set(mark, on);
    }

    /// Notes what clients can see of a read. A hot item's header is left clean, so that cores can
    /// share its cache line.
    #[inline(always)]
    pub fn note_read(&mut self, head: Handle, now: Now) {
        let header = self.heap.header_mut(head);
        if !header.is(Mark::Fetched) || header.accessed_seconds() < now.seconds() {
            header.set_accessed_seconds(now.seconds().max(header.accessed_seconds()));
            header.set(Mark::Fetched, true);
        }
    }

    /// Notes that a request has needed an item.
    #[inline(always)]
    pub fn note_use(&mut self, head: Handle) {
        let item = self.heap.item(head);
        if !(item.header().was_used() && self.policy.is_current(item.header().recency())) {
            let recency = self.policy.hit(&item.profile());
            let header = self.heap.header_mut(head);
            header.set_recency(recency);
            header.set_used(true);
            self.backlog.reconsider(self.heap.item(head), head, &self.policy);
        }
    }

    pub fn relabel(&mut self, head: Handle, family: FamilyId) {
        self.leave(head);
        self.heap.header_mut(head).set_family(family);
        self.enter(head);
    }

    // Statistics

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// The items, dead ones too.
    pub fn item_count(&self) -> usize {
        self.policy.items()
    }

    pub fn index_bytes(&self) -> usize {
        self.index.page_count() * PAGE_BYTES
    }

    /// The memory of its items and index, without free chunks.
    pub fn used_bytes(&self) -> usize {
        self.policy.bytes() + self.index_bytes()
    }

    /// The pages of a class, and the free chunks in them.
    pub fn occupancy(&self, class: Class) -> (usize, usize) {
        let large = if class == Class::PAGE { self.heap.large_pages() } else { 0 };
        (self.heap.slabs().pages_in(class) + large, self.heap.slabs().free_chunks(class))
    }

    /// How long the idlest of a few items has been idle.
    pub fn longest_idle_seconds(&self, now: Now) -> u32 {
        let sample = self.heap.sample(32, self.policy.items(), &mut Rng::with_seed(0));
        let live = sample.into_iter().filter(|&(head, _)| !self.is_dead(head, now));
        live.map(|(head, _)| self.item(head).idle_seconds(now)).max().unwrap_or(0)
    }
}

/// The pool unmaps its memory only once it has every page back.
impl Drop for Table {
    fn drop(&mut self) {
        self.config.pool.give_back(self.heap.take_pages().into_iter());
        self.config.pool.give_back(self.index.take_pages().into_iter());
    }
}
