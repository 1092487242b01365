//! Where an index's pages lie, for threads that do not hold its lock. It can be out of date, so it
//! serves only for prefetching.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

/// The addresses of the segments, in the order of the directory.
pub struct Signposts {
    depth: AtomicU32,
    /// A list for each depth that the directory has had, since a reader may still be in an old one.
    by_depth: [OnceLock<Box<[AtomicPtr<u8>]>>; u32::BITS as usize],
}

impl Signposts {
    pub fn new() -> Self {
        Self { depth: 1.into(), by_depth: Default::default() }
    }

    /// The page of the segment that covers `position`, or null.
    #[inline]
    pub fn page_at(&self, position: u64) -> *const u8 {
        let depth = self.depth.load(Relaxed) % u32::BITS;
        let pages = self.by_depth[depth as usize].get();
        let page = pages.and_then(|pages| pages.get((position >> (64 - depth)) as usize));
        page.map_or(std::ptr::null(), |page| page.load(Relaxed))
    }

    /// Follows a change to one entry of a directory of this depth.
    pub fn set(&self, depth: u32, entry: usize, page: *const u8) {
        let blank = || (0..1_usize << depth).map(|_| AtomicPtr::default()).collect();
        self.by_depth[depth as usize].get_or_init(blank)[entry].store(page.cast_mut(), Relaxed);
        self.depth.store(depth, Relaxed);
    }
}
