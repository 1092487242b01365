//! The pages that all shards draw on. Every `unsafe` of the store is in this file.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use memmap2::{MmapMut, MmapRaw};

/// Small, so that the part-filled pages of every class of every shard come to little.
pub const PAGE_BYTES: usize = 16 << 10;
/// Address space is mapped this much at a time. It becomes resident only when touched.
const ARENA_PAGES: usize = 4096;

/// Sole ownership of one page. Whatever keeps a page also keeps its `Pool`.
pub struct Page(NonNull<[u8; PAGE_BYTES]>);

// SAFETY: a `Page` is the only pointer to its bytes, like a `Box`.
unsafe impl Send for Page {}

impl Deref for Page {
    type Target = [u8; PAGE_BYTES];

    fn deref(&self) -> &Self::Target {
        // SAFETY: the bytes are mapped while the pool lives, and no other `Page` covers them.
        unsafe { self.0.as_ref() }
    }
}

impl DerefMut for Page {
    fn deref_mut(&mut self) -> &mut Self::Target {
        // SAFETY: as in `deref`, and `&mut self` rules out any other borrow.
        unsafe { self.0.as_mut() }
    }
}

pub struct Pool {
    /// The limit less the pages in use, readable without the lock. Negative after a shrink.
    available: AtomicIsize,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    limit: usize,
    in_use: usize,
    /// Free and resident.
    warm: Vec<Page>,
    /// Free, and never touched or given back to the system.
    cold: Vec<Page>,
    arenas: Vec<MmapRaw>,
}

impl Pool {
    pub fn new(limit: usize) -> Self {
        Self {
            available: AtomicIsize::new(limit as isize),
            stock: Mutex::new(Stock { limit, ..Stock::default() }),
        }
    }

    /// A page with arbitrary contents, unless the limit is reached or the system has none.
    pub fn take(&self) -> Option<Page> {
        if self.available.load(Relaxed) <= 0 {
            return None;
        }
        let mut stock = self.stock();
        if stock.in_use >= stock.limit {
            return None;
        }
        let page = stock.warm.pop().or_else(|| stock.take_cold())?;
        stock.in_use += 1;
        self.publish(&stock);
        Some(page)
    }

    pub fn give_back(&self, pages: &mut Vec<Page>) {
        let mut stock = self.stock();
        stock.in_use -= pages.len();
        stock.warm.append(pages);
        self.publish(&stock);
    }

    pub fn set_limit(&self, limit: usize) {
        let mut stock = self.stock();
        stock.limit = limit;
        self.publish(&stock);
    }

    pub fn is_over_limit(&self) -> bool {
        self.available.load(Relaxed) < 0
    }

    pub fn pages_in_use(&self) -> usize {
        self.stock().in_use
    }

    /// Returns one free page to the system, if more than the limit are resident.
    pub fn trim(&self) -> bool {
        let mut stock = self.stock();
        if stock.in_use + stock.warm.len() <= stock.limit {
            return false;
        }
        let Some(mut page) = stock.warm.pop() else { return false };
        // Or the kernel would fill the holes again, to make huge pages of what is left.
        if let Some(arena) = stock.arenas.iter().find(|arena| holds(arena, &page)) {
            let _ = arena.advise(memmap2::Advice::NoHugePage);
        }
        drop(stock);
        discard(&mut page);
        self.stock().cold.push(page);
        true
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().expect("another thread panicked")
    }

    fn publish(&self, stock: &Stock) {
        self.available.store(stock.limit as isize - stock.in_use as isize, Relaxed);
    }
}

impl Stock {
    fn take_cold(&mut self) -> Option<Page> {
        if self.cold.is_empty() {
            // Huge pages are not asked for: in a virtual machine, touching a new one can hold a
            // request up for milliseconds.
            let arena = MmapRaw::from(MmapMut::map_anon(ARENA_PAGES * PAGE_BYTES).ok()?);
            let first = NonNull::new(arena.as_mut_ptr())?.cast::<[u8; PAGE_BYTES]>();
            // SAFETY: each offset is inside the new mapping, and is handed out once.
            self.cold.extend((0..ARENA_PAGES).rev().map(|n| Page(unsafe { first.add(n) })));
            self.arenas.push(arena);
        }
        self.cold.pop()
    }
}

fn holds(arena: &MmapRaw, page: &Page) -> bool {
    page.as_ptr().addr().wrapping_sub(arena.as_ptr().addr()) < arena.len()
}

fn discard(page: &mut Page) {
    // SAFETY: `sysconf` only reads. The page is ours alone, and the check keeps `madvise` from
    // rounding up into its neighbours where the system's pages are larger than ours.
    unsafe {
        if libc::sysconf(libc::_SC_PAGESIZE) as usize <= PAGE_BYTES {
            libc::madvise(page.as_mut_ptr().cast(), PAGE_BYTES, libc::MADV_DONTNEED);
        }
    }
}

/// Cache lines that may be loaded later, when their memory may have another use.
#[derive(Clone, Copy)]
pub struct Lines {
    pub start: *const u8,
    pub count: usize,
}

impl Lines {
    pub const NONE: Self = Self { start: std::ptr::null(), count: 0 };

    pub fn at<T>(place: &T) -> Self {
        Self { start: std::ptr::from_ref(place).cast(), count: 1 }
    }

    pub fn after_first(self) -> Self {
        Self { start: self.start.wrapping_add(64), count: self.count.saturating_sub(1) }
    }

    #[inline]
    pub fn prefetch(self) {
        (0..self.count).for_each(|line| prefetch(self.start.wrapping_add(line * 64)));
    }
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
