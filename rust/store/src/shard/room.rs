//! Making room for a write: from the pool, by compaction, by eviction, or from other shards.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Shard;
use crate::memory::{Handle, Layout, Page};
use crate::store::{Key, Store};
use crate::time::{Deadline, Now};
use memglass_journal::{Op, Outcome};

/// A write that needs more pages than this takes them from all shards, not from its own alone.
const LARGE_ITEM_PAGES: usize = 8;
/// The most removals for another shard's sake in one hold of the lock.
const STEPS_PER_VISIT: usize = 256;

/// The operation changed nothing, and should be tried again with this many pages in hand.
pub struct Shortfall(usize);

/// Where the current operation's pages have come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    Own,
    Gathered,
    /// No shard had any more to give.
    Exhausted,
}

/// Each shard's pages, less those of its largest item: a huge item must not make its shard the
/// one that everybody takes from.
pub struct Weights(Box<[AtomicUsize]>);

impl Weights {
    pub fn new(shards: usize) -> Self {
        Self((0..shards).map(|_| AtomicUsize::new(0)).collect())
    }

    fn of(&self, shard: usize) -> usize {
        self.0[shard].load(Relaxed)
    }
}

impl Shard {
    /// Leaves enough spare pages for the item, or says that there are none to be had.
    pub(super) fn make_room(
        &mut self,
        hash: u64,
        layout: Layout,
        now: Now,
    ) -> Result<bool, Shortfall> {
        let mut may_evict = self.supply != Supply::Own;
        loop {
            let needed = self.pages_needed(hash, layout);
            if self.draw_from_pool(needed) {
                return Ok(true);
            }
            if self.compact() || self.reclaim_oldest(now) {
                continue;
            }
            may_evict = may_evict || (needed <= LARGE_ITEM_PAGES && !self.is_underweight());
            if !(may_evict && self.evict(now)) {
                let exhausted = self.supply == Supply::Exhausted;
                return if exhausted { Ok(false) } else { Err(Shortfall(needed)) };
            }
        }
    }

    pub(super) fn pages_needed(&self, hash: u64, layout: Layout) -> usize {
        let for_item = self.slabs.pages_needed(layout);
        match self.pinned.some() {
            // The old value goes before the new one comes, so that half of memory can be replaced.
            Some(old) => for_item.saturating_sub(self.slabs.item(old).layout().whole_pages),
            None => for_item + usize::from(self.index.is_full_at(hash)),
        }
    }

    pub(super) fn draw_from_pool(&mut self, needed: usize) -> bool {
        while self.slabs.spare.len() < needed {
            let Some(page) = self.pool.take() else { return false };
            self.slabs.spare.push(page);
        }
        true
    }

    #[inline]
    pub fn return_spare_pages(&mut self) {
        if !self.slabs.spare.is_empty() {
            self.pool.give_back(&mut self.slabs.spare);
            self.publish_weight();
        }
    }

    /// Frees a page by moving its chunks into holes. Readers copy out under the lock, so nothing
    /// outside the shard points at them.
    fn compact(&mut self) -> bool {
        let Some(page) = self.slabs.begin_compaction() else { return false };
        let mut next = 0;
        while let Some((position, from)) = self.slabs.next_in_use(page, next) {
            next = position + 1;
            let to = self.slabs.move_chunk(from);
            if self.slabs.class_of(to).holds_heads() {
                self.index.replace(self.hash_of(to), from, to);
                self.queues.relink(&mut self.slabs, to);
                if self.is_flushed(self.slabs.header(to)) {
                    self.slabs.sweep_by(to, Deadline::PAST);
                }
                if self.pinned == from {
                    self.pinned = to;
                }
            }
        }
        self.slabs.remove_page(page);
        true
    }

    fn reclaim_oldest(&mut self, now: Now) -> bool {
        self.queues.oldest().any(|head| self.reclaim_if_dead(head, now))
    }

    fn evict(&mut self, now: Now) -> bool {
        if !self.evictions_enabled {
            return false;
        }
        let flushed_through_ms = self.flushed_through_ms;
        let victim = self.queues.choose_victim(&mut self.slabs, self.pinned, |slabs, head| {
            slabs.header(head).is_dead(now, flushed_through_ms)
        });
        let Some(victim) = victim else { return false };
        if self.reclaim_if_dead(victim, now) {
            return true;
        }
        // After a reprieve, or from the other queue, this is not the victim that was foreseen.
        let hash = self.prefetch_for_eviction(victim);
        let item = self.slabs.item(victim);
        let successor = item.header.newer;
        let stats = self.stats.of(item.class());
        stats.evicted += 1;
        stats.evicted_nonzero += u64::from(item.deadline() != Deadline::NEVER);
        stats.evicted_unfetched += u64::from(!item.was_fetched());
        stats.evicted_idle_seconds = item.idle_seconds(now).into();
        self.publish_departure(victim, Op::Evict, Outcome::Evicted, now);
        let departure = self.queues.note_eviction(&self.slabs, victim);
        self.remove(victim, hash, departure, now.ms);
        // The next victim is known long before it is needed.
        if let Some(successor) = successor.some() {
            self.prefetch_for_eviction(successor);
        }
        true
    }

    /// Returns the hash of the victim's key.
    fn prefetch_for_eviction(&self, victim: Handle) -> u64 {
        let hash = self.hash_of(victim);
        self.index.line(hash).prefetch();
        self.departures.line(hash).prefetch();
        self.slabs.state_line(victim).prefetch();
        // Most likely a new item will be written over it.
        self.slabs.lines(victim).prefetch();
        self.slabs.prefetch(self.slabs.header(victim).newer, 2);
        hash
    }

    /// Compares with one other shard at a time, which is enough to keep them all even.
    fn is_underweight(&mut self) -> bool {
        self.rival = (self.rival + 1) & (self.weights.0.len() - 1);
        let own = self.weights.of(self.number);
        self.weights.of(self.rival) > own + own / 16 + LARGE_ITEM_PAGES
    }

    pub(super) fn count_if_large(&mut self, head: Handle, change: isize) {
        let pages = self.slabs.item(head).layout().whole_pages;
        if pages > LARGE_ITEM_PAGES {
            let count = self.large_items.entry(pages).or_default();
            *count = count.wrapping_add_signed(change);
            if *count == 0 {
                self.large_items.remove(&pages);
            }
        }
    }

    pub(super) fn publish_weight(&self) {
        let largest = self.large_items.last_key_value().map_or(0, |(&pages, _)| pages);
        let weight = self.slabs.page_count() - largest;
        // Other threads read this cache line, so it is written only when there is news.
        if self.weights.of(self.number) != weight {
            self.weights.0[self.number].store(weight, Relaxed);
        }
    }

    /// Works towards a spare page, keeping the item of `pinned`. False if it can do nothing.
    fn give_way(&mut self, pinned: Option<Key>, now: Now) -> bool {
        self.pinned = pinned.and_then(|key| self.find_live(key, now)).unwrap_or(Handle::NONE);
        let mut steps = 0;
        while self.slabs.spare.is_empty()
            && steps < STEPS_PER_VISIT
            && (self.compact() || self.reclaim_oldest(now) || self.evict(now))
        {
            steps += 1;
        }
        self.pinned = Handle::NONE;
        self.publish_weight();
        steps > 0 || !self.slabs.spare.is_empty()
    }
}

impl Store {
    /// Runs an operation that may store an item, until it has had the room that it asks for.
    #[inline]
    pub(crate) fn with_room<R>(
        &self,
        key: Key,
        now: Now,
        mut operation: impl FnMut(&mut Shard) -> Result<R, Shortfall>,
    ) -> R {
        self.with_shard(self.shard_number(&key), now, &mut operation).unwrap_or_else(|shortfall| {
            self.with_gathered_room(key, now, shortfall, &mut operation)
        })
    }

    #[cold]
    fn with_gathered_room<R>(
        &self,
        key: Key,
        now: Now,
        Shortfall(mut needed): Shortfall,
        operation: &mut dyn FnMut(&mut Shard) -> Result<R, Shortfall>,
    ) -> R {
        let _one_at_a_time = self.gathering.lock().expect("another thread panicked");
        loop {
            let mut pages = Vec::new();
            let mut supply = Supply::Gathered;
            while pages.len() < needed && supply == Supply::Gathered {
                if let Some(page) = self.pool.take() {
                    pages.push(page);
                } else if !self.take_from_heaviest(Some(key), now, &mut pages) {
                    supply = Supply::Exhausted;
                }
            }
            let attempt = self.with_shard(self.shard_number(&key), now, |shard| {
                shard.slabs.spare.append(&mut pages);
                shard.supply = supply;
                let attempt = operation(shard);
                shard.supply = Supply::Own;
                attempt
            });
            match attempt {
                Ok(result) => return result,
                Err(Shortfall(more)) => needed = more.max(needed + 1),
            }
        }
    }

    /// Has the heaviest shard that can give way do so. False if none can.
    pub(crate) fn take_from_heaviest(
        &self,
        pinned: Option<Key>,
        now: Now,
        pages: &mut Vec<Page>,
    ) -> bool {
        let mut order: Vec<usize> = (0..self.shards.len()).collect();
        order.sort_by_cached_key(|&number| Reverse(self.weights.of(number)));
        order.into_iter().any(|number| {
            self.with_shard(number, now, |shard| {
                let gave =
                    shard.give_way(pinned.filter(|key| self.shard_number(key) == number), now);
                pages.append(&mut shard.slabs.spare);
                gave
            })
        })
    }
}
