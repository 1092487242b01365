//! Evicting: from the whole table for the pool's sake, or from one family for its cap's.

use memglass_eviction::{Debt, Items, Resident};
use memglass_families::FamilyId;

use super::leaving::{Cause, Leaving};
use super::sparing::Sparing;
use super::stubs::Stubs;
use super::{MAX_STEPS, Table};
use crate::heap::{CLASS_COUNT, Handle, Heap, Item};
use crate::memory::{PAGE_BYTES, prefetch};
use crate::time::Now;

/// Items in the sample that a threshold is set by.
const SAMPLE: usize = 256;
/// Dead items that the periodic sweep should have removed by now go before any live one does.
const SWEEP_LAG_MS: u64 = 600;
/// Of a family that is over its cap, one item in so many goes in one call.
const TRIMMED_AT_ONCE: u64 = 16;

const _: () = assert!(CLASS_COUNT <= u64::BITS as usize);

impl Table {
    /// Works towards freeing so many pages, for as long as its threshold holds. False if it can do nothing.
    pub fn free_pages(
        &mut self,
        wanted: isize,
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) -> bool {
        for step in 0..MAX_STEPS {
            if -self.growth() >= wanted {
                break;
            }
            if self.tidy(now, on_leave) {
                continue;
            }
            if self.config.evictions && self.renew_threshold(now) {
                break;
            }
            if !(self.config.evictions && self.evict(now, on_leave)) {
                return step > 0;
            }
        }
        true
    }

    /// Frees memory at no cost to any live item, if it can.
    #[inline(always)]
    pub(super) fn tidy(&mut self, now: Now, on_leave: &mut impl FnMut(Leaving)) -> bool {
        let lag_ms = if self.config.evictions { SWEEP_LAG_MS } else { 0 };
        self.compact() || self.sweep_page(now.at(now.ms - lag_ms), now, on_leave)
    }

    /// Whether it may evict, and no other shard has much less to lose.
    #[inline(always)]
    pub(super) fn is_cheapest(&mut self, now: Now) -> bool {
        self.config.evictions && {
            self.renew_threshold(now);
            !self.policy.has_cheaper_rival()
        }
    }

    /// Evicts an item, or gets on with the search for one. False if there is none.
    pub(super) fn evict(&mut self, now: Now, on_leave: &mut impl FnMut(Leaving)) -> bool {
        let Some(victim) = self.next_victim(now) else { return self.policy.items() > 0 };
        self.evict_item(victim, Cause::Evicted, now, on_leave);
        true
    }

    #[inline(always)]
    pub(super) fn next_victim(&mut self, now: Now) -> Option<Handle> {
        if self.sparing.is_on() {
            return self.next_victim_for_flash(now);
        }
        let Self { heap, stubs, sparing, flushed_through_ms, .. } = self;
        let items =
            HeapAt::<false> { heap, stubs, sparing, now, flushed_through_ms: *flushed_through_ms };
        self.hand.next_victim(&items, &mut self.policy)
    }

    #[inline(never)]
    fn next_victim_for_flash(&mut self, now: Now) -> Option<Handle> {
        let Self { heap, stubs, sparing, flushed_through_ms, .. } = self;
        let items =
            HeapAt::<true> { heap, stubs, sparing, now, flushed_through_ms: *flushed_through_ms };
        self.hand.next_victim(&items, &mut self.policy)
    }

    #[inline(always)]
    pub(super) fn evict_item(
        &mut self,
        victim: Handle,
        cause: Cause,
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) {
        if self.is_dead(victim, now) {
            self.remove_dead(victim, true, now, on_leave);
        } else {
            let hash = self.hash_of(victim);
            self.prefetch_evictions(hash);
            self.depart(victim, hash, cause, (now, now.ms), false, on_leave);
        }
    }

    /// Sets the threshold anew, if that is due, and says whether it was.
    #[inline(always)]
    pub(super) fn renew_threshold(&mut self, now: Now) -> bool {
        let due = self.policy.needs_threshold();
        if due {
            self.survey(now);
        }
        due
    }

    #[cold]
    fn survey(&mut self, now: Now) {
        let mut drawn = self.heap.sample(SAMPLE, self.policy.items(), &mut self.random);
        self.sparing.review(&mut drawn, &self.heap, self.policy.quotas(), &self.config);
        let Self { heap, stubs, sparing, flushed_through_ms, .. } = self;
        let items =
            HeapAt::<false> { heap, stubs, sparing, now, flushed_through_ms: *flushed_through_ms };
        self.hand.survey(&items, &drawn, &self.inventory.bytes_by_family(), &mut self.policy);
    }

    // Caps

    /// Starts or stops keeping a family's quota, while it has no items.
    pub fn keep_quota(&mut self, family: FamilyId, on: bool) {
        self.quota_use.follow(family, on);
    }

    /// What the latest operation owes, if it has taken a family over its cap.
    #[inline]
    pub fn take_debt(&mut self) -> Option<Debt> {
        self.quota_use.take_debt()
    }

    /// Evicts up to `wanted` bytes of a family that is over its cap, and returns those freed.
    pub fn trim(
        &mut self,
        family: FamilyId,
        wanted: u64,
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) -> u64 {
        let before = self.inventory.of_family(family);
        let freed = |table: &Self| before.bytes - table.inventory.of_family(family).bytes;
        for _ in 0..before.items.div_ceil(TRIMMED_AT_ONCE).min(MAX_STEPS as u64) {
            let Some(victim) = self.next_victim_in(family, now) else { break };
            self.evict_item(victim, Cause::OverCap, now, on_leave);
            if freed(self) >= wanted {
                break;
            }
        }
        freed(self)
    }

    /// The next to go of a family that has a quota, if a short search finds it.
    pub fn next_victim_in(&mut self, family: FamilyId, now: Now) -> Option<Handle> {
        let hand = self.quota_use.hand(family)?;
        hand.next_victim(&self.heap, &self.policy, self.flushed_through_ms, now)
    }
}

/// The heap as the hand sees it at one time. It `HIDES` the items that are spared.
struct HeapAt<'a, const HIDES: bool> {
    heap: &'a Heap,
    stubs: &'a Stubs,
    sparing: &'a Sparing,
    now: Now,
    flushed_through_ms: u64,
}

impl<const HIDES: bool> HeapAt<'_, HIDES> {
    #[inline(always)]
    fn shows(&self, item: Item) -> bool {
        !(HIDES && self.sparing.covers(item))
    }

    #[inline(always)]
    fn resident(&self, item: Item) -> Resident {
        Resident {
            profile: item.profile(),
            is_dead: item.header().is_dead(self.now, self.flushed_through_ms),
        }
    }
}

impl<const HIDES: bool> Items for HeapAt<'_, HIDES> {
    type Handle = Handle;
    const LARGE_BYTES: usize = PAGE_BYTES;

    fn pages(&self) -> usize {
        self.heap.slabs().page_numbers()
    }

    fn describe(&self, page: usize) -> Option<(usize, usize)> {
        let class = self.heap.slabs().class_on(page).filter(|class| class.holds_heads())?;
        let is_hidden = HIDES && self.stubs.count_on(page) == self.heap.slabs().used_on(page);
        (!is_hidden).then(|| (class.index(), class.chunks_per_page()))
    }

    fn class_of(&self, head: Handle) -> usize {
        self.heap.slabs().class_of(head).index()
    }

    #[inline(always)]
    fn on_page(&self, page: usize) -> impl Iterator<Item = (Handle, Resident)> {
        self.heap.items_on(page).filter(|&(_, item)| self.shows(item)).map(
            #[inline(always)]
            |(head, item)| (head, self.resident(item)),
        )
    }

    #[inline(always)]
    fn get(&self, head: Handle) -> Option<Resident> {
        let is_shown = self.heap.slabs().is_head(head) && self.shows(self.heap.item(head));
        is_shown.then(|| self.resident(self.heap.item(head)))
    }

    #[inline]
    fn prefetch(&self, page: usize, first: usize, count: usize) {
        self.heap.slabs().prefetch_headers(page, first, count);
    }

    #[inline(always)]
    fn prefetch_item(&self, head: Handle) {
        self.heap.slabs().prefetch(head, 2);
    }

    /// Its key will be hashed.
    #[inline(always)]
    fn prefetch_victim(&self, head: Handle) {
        prefetch(self.heap.item(head).key().as_ptr_range().end);
    }
}
