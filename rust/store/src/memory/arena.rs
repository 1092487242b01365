//! Pages, and the mappings that they are cut from.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use memmap2::{Advice, MmapMut, MmapRaw};

/// Small, so that the part-filled pages of every class of every shard come to little.
pub const PAGE_BYTES: usize = 16 << 10;
/// Address space is mapped this much at a time. It becomes resident only when touched.
const ARENA_PAGES: usize = 4096;

/// Sole ownership of one page. Whatever keeps a page also keeps the `Arenas` that it came from.
pub struct Page(NonNull<[u8; PAGE_BYTES]>);

// SAFETY: a `Page` is the only pointer to its bytes, like a `Box`.
unsafe impl Send for Page {}
// SAFETY: a shared `Page` only lets its bytes be read.
unsafe impl Sync for Page {}

impl Deref for Page {
    type Target = [u8; PAGE_BYTES];

    fn deref(&self) -> &Self::Target {
        // SAFETY: the bytes are mapped while the arenas live, and no other `Page` covers them.
        unsafe { self.0.as_ref() }
    }
}

impl DerefMut for Page {
    fn deref_mut(&mut self) -> &mut Self::Target {
        // SAFETY: as in `deref`, and `&mut self` rules out any other borrow.
        unsafe { self.0.as_mut() }
    }
}

/// Address space, and the pages of it that are not resident.
#[derive(Default)]
pub struct Arenas {
    mappings: Vec<MmapRaw>,
    untouched: Vec<Page>,
    /// Off while clients are served: in a virtual machine, touching a new huge page can hold a
    /// request up for milliseconds.
    uses_huge_pages: bool,
}

impl Arenas {
    /// A page, unless the system has none.
    pub fn take(&mut self) -> Option<Page> {
        if self.untouched.is_empty() {
            let mapping = MmapRaw::from(MmapMut::map_anon(ARENA_PAGES * PAGE_BYTES).ok()?);
            let first = NonNull::new(mapping.as_mut_ptr())?.cast::<[u8; PAGE_BYTES]>();
            // SAFETY: each offset is inside the new mapping, and is handed out once.
            self.untouched.extend((0..ARENA_PAGES).rev().map(|n| Page(unsafe { first.add(n) })));
            self.mappings.push(mapping);
            if self.uses_huge_pages {
                self.use_huge_pages(true);
            }
        }
        self.untouched.pop()
    }

    /// It is a hint, for the pages that are taken from now on.
    pub fn use_huge_pages(&mut self, on: bool) {
        self.uses_huge_pages = on;
        if let Some(mapping) = self.mappings.last() {
            let _ = mapping.advise(if on { Advice::HugePage } else { Advice::NoHugePage });
        }
    }

    /// Returns a page's memory to the system, and keeps its address for later.
    pub fn discard(&mut self, mut page: Page) {
        let holds = |mapping: &&MmapRaw| {
            page.as_ptr().addr().wrapping_sub(mapping.as_ptr().addr()) < mapping.len()
        };
        // Or the kernel would fill the holes again, to make huge pages of what is left.
        if let Some(mapping) = self.mappings.iter().find(holds) {
            let _ = mapping.advise(Advice::NoHugePage);
        }
        // SAFETY: `sysconf` only reads. The page is ours alone, and the check keeps `madvise` from
        // rounding up into its neighbours where the system's pages are larger than ours.
        unsafe {
            if libc::sysconf(libc::_SC_PAGESIZE) as usize <= PAGE_BYTES {
                libc::madvise(page.as_mut_ptr().cast(), PAGE_BYTES, libc::MADV_DONTNEED);
            }
        }
        self.untouched.push(page);
    }
}
