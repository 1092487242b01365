//! The pages that all shards draw on, and the memory limit.
//!
//! Holding a page and being charged for it are separate. The shards' tables are charged for what
//! they hold, while a page that only a connection holds counts in the server's buffer budget. A
//! write may overdraw the limit, and then evicts until the debt is paid.

use std::ops::Range;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

use memglass_sync::{Mutex, Striped};

use super::arena::{Arenas, BLOCK_PAGES, Page};

/// Free pages lie on this many stacks, so that threads seldom meet at one.
const STACKS: usize = 16;
/// A cache of fewer pages gains little from huge pages, and would feel the memory of the stock.
const MIN_PAGES_FOR_STOCK: usize = 2 * BLOCK_PAGES;
/// The stock is one part in so many of the pages in use, within these limits. A cache that is
/// filled at full speed uses up the smaller in a millisecond.
const STOCK_SHARE: usize = 16;
const STOCK_PAGES: Range<usize> = BLOCK_PAGES * 3 / 2..BLOCK_PAGES * 8;

#[derive(Default)]
pub struct Pool {
    limit: AtomicUsize,
    /// The limit less the pages charged.
    balance: AtomicIsize,
    /// What flash keeps the balance above, so that no write has to evict. Without flash it is 0.
    headroom: AtomicIsize,
    /// How many pages are on the stacks. They are all resident.
    free: AtomicIsize,
    /// Pages come off in the order that they had, since neighbours are read faster in their order.
    stacks: Striped<Mutex<Vec<Page>>, STACKS>,
    /// Pages that a thread has set aside for when the stacks are empty. They are not yet resident.
    fresh: Striped<Mutex<Vec<Page>>, STACKS>,
    arenas: Mutex<Arenas>,
}

impl Pool {
    pub fn new(limit: usize) -> Self {
        let pool = Self::default();
        pool.set_limit(limit);
        pool
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub fn set_limit(&self, limit: usize) {
        self.charge(self.limit.swap(limit, Relaxed) as isize - limit as isize);
    }

    /// How many more pages may be charged. It is negative while the pool is overdrawn.
    #[inline]
    pub fn balance(&self) -> isize {
        self.balance.load(Relaxed)
    }

    pub fn set_headroom(&self, pages: usize) {
        self.headroom.store(pages as isize, Relaxed);
    }

    /// The limit less the headroom.
    pub fn usable(&self) -> usize {
        self.limit().saturating_sub(self.headroom.load(Relaxed) as usize)
    }

    /// The balance less the headroom.
    #[inline]
    pub fn spare(&self) -> isize {
        self.balance() - self.headroom.load(Relaxed)
    }

    /// Whether it is time to compress, so as to be ahead of eviction.
    #[inline]
    pub fn is_nearly_full(&self) -> bool {
        // A small cache needs enough for a first dictionary, and a page for each new size.
        self.spare() <= (self.limit() / 16).max(32).min(self.limit() / 4) as isize
    }

    /// A negative number of pages is a refund.
    pub fn charge(&self, pages: isize) {
        self.balance.fetch_sub(pages, Relaxed);
    }

    pub fn pages_charged(&self) -> usize {
        self.limit().saturating_add_signed(-self.balance())
    }

    /// Adds pages with arbitrary contents until `pages` has `count`. False if the system has none.
    pub(crate) fn take(&self, count: usize, pages: &mut Vec<Page>) -> bool {
        for stack in self.stacks.iter() {
            if pages.len() >= count || self.free.load(Relaxed) <= 0 {
                break;
            }
            let mut stack = stack.lock();
            let kept = stack.len().saturating_sub(count - pages.len());
            self.free.fetch_sub((stack.len() - kept) as isize, Relaxed);
            pages.extend(stack.drain(kept..).rev());
        }
        pages.len() >= count || self.take_fresh(count, pages)
    }

    fn take_fresh(&self, count: usize, pages: &mut Vec<Page>) -> bool {
        let (mut fresh, wanted) = (self.fresh.own().lock(), count - pages.len());
        if let lacking @ 1.. = wanted.saturating_sub(fresh.len()) {
            let mut arenas = self.arenas.lock();
            fresh.extend(std::iter::from_fn(|| arenas.take()).take(lacking + BLOCK_PAGES));
        }
        let taken = wanted.min(fresh.len());
        pages.extend(fresh.drain(..taken));
        taken == wanted
    }

    pub(crate) fn give_back(
        &self,
        pages: impl ExactSizeIterator<Item = Page> + DoubleEndedIterator,
    ) {
        let count = pages.len() as isize;
        self.stacks.own().lock().extend(pages.rev());
        self.free.fetch_add(count, Relaxed);
    }

    /// How many pages can be taken without a page fault.
    pub fn free_pages(&self) -> usize {
        self.free.load(Relaxed).max(0) as usize
    }

    /// Whether the free pages are running out, while the limit has room for another block of them.
    #[inline]
    pub fn needs_stock(&self) -> bool {
        let (free, block) = (self.free.load(Relaxed), BLOCK_PAGES as isize);
        let wanted = (self.pages_charged() / STOCK_SHARE).clamp(STOCK_PAGES.start, STOCK_PAGES.end);
        free < wanted as isize
            && self.balance() >= free + block
            && self.pages_charged() >= MIN_PAGES_FOR_STOCK
    }

    /// Makes a block of pages resident ahead of their use, if one is needed. That spares requests
    /// the page faults, and a huge page spares them most misses of the TLB.
    pub fn restock(&self) -> bool {
        let block = self.needs_stock().then(|| self.arenas.lock().take_block());
        let Some(mut block) = block.flatten() else { return false };
        block.iter_mut().for_each(Page::touch);
        self.give_back(block.into_iter());
        true
    }

    /// Returns one free page to the system, if more are resident than the limit allows.
    pub fn trim(&self) -> bool {
        let surplus = self.free.load(Relaxed) > self.balance().max(0);
        let page = self.stacks.iter().filter(|_| surplus).find_map(|s| s.lock().pop());
        let Some(page) = page else { return false };
        self.free.fetch_sub(1, Relaxed);
        self.arenas.lock().discard(page);
        true
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for stack in self.stacks.iter().chain(self.fresh.iter()) {
            self.arenas.get_mut().retire(std::mem::take(&mut *stack.lock()));
        }
    }
}
