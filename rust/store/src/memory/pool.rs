//! The pages that all shards draw on, and the memory limit.
//!
//! Holding a page and being charged for it are separate. The shards' tables are charged for what
//! they hold, while a page that only a connection holds counts in the server's buffer budget. A
//! write may overdraw the limit, and then evicts until the debt is paid.

use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

use memglass_sync::Mutex;

use super::arena::{Arenas, Page};

/// Free pages lie on this many stacks, so that threads seldom meet at one.
const STACKS: usize = 16;

#[derive(Default)]
#[repr(align(128))]
struct Stack(Mutex<Vec<Page>>);

#[derive(Default)]
pub struct Pool {
    limit: AtomicUsize,
    /// The limit less the pages charged.
    balance: AtomicIsize,
    /// How many pages are on the stacks. They are all resident.
    free: AtomicIsize,
    stacks: [Stack; STACKS],
    arenas: Mutex<Arenas>,
}

impl Pool {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit.into(), balance: (limit as isize).into(), ..Self::default() }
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

    /// Whether it is time to compress, so as to be ahead of eviction.
    #[inline]
    pub fn is_nearly_full(&self) -> bool {
        // A small cache needs enough for a first dictionary, and a page for each new size.
        self.balance() <= (self.limit() / 16).max(32).min(self.limit() / 4) as isize
    }

    /// A negative number of pages is a refund.
    pub fn charge(&self, pages: isize) {
        self.balance.fetch_sub(pages, Relaxed);
    }

    pub fn pages_charged(&self) -> usize {
        self.limit().saturating_add_signed(-self.balance())
    }

    /// Adds pages with arbitrary contents until `pages` has `count`. False if the system has none.
    pub fn take(&self, count: usize, pages: &mut Vec<Page>) -> bool {
        for stack in self.stacks_in_order() {
            if pages.len() >= count || self.free.load(Relaxed) <= 0 {
                break;
            }
            let mut stack = stack.0.lock();
            let kept = stack.len().saturating_sub(count - pages.len());
            self.free.fetch_sub((stack.len() - kept) as isize, Relaxed);
            pages.extend(stack.drain(kept..));
        }
        while pages.len() < count {
            let Some(page) = self.arenas.lock().take() else { return false };
            pages.push(page);
        }
        true
    }

    pub fn give_back(&self, pages: impl ExactSizeIterator<Item = Page>) {
        let count = pages.len() as isize;
        self.stacks[own_stack()].0.lock().extend(pages);
        self.free.fetch_add(count, Relaxed);
    }

    pub fn use_huge_pages(&self, on: bool) {
        self.arenas.lock().use_huge_pages(on);
    }

    /// Returns one free page to the system, if more are resident than the limit allows.
    pub fn trim(&self) -> bool {
        let surplus = self.free.load(Relaxed) > self.balance().max(0);
        let page = self.stacks_in_order().filter(|_| surplus).find_map(|s| s.0.lock().pop());
        let Some(page) = page else { return false };
        self.free.fetch_sub(1, Relaxed);
        self.arenas.lock().discard(page);
        true
    }

    fn stacks_in_order(&self) -> impl Iterator<Item = &Stack> {
        self.stacks.iter().cycle().skip(own_stack()).take(STACKS)
    }
}

fn own_stack() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static OWN: usize = THREADS.fetch_add(1, Relaxed) % STACKS);
    OWN.with(|own| *own)
}
