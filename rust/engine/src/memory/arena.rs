//! Pages, and the mappings that they are cut from.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use memmap2::{MmapMut, MmapRaw};

use super::linux;

/// Small, so that the part-filled pages of every class of every shard come to little.
pub const PAGE_BYTES: usize = 16 << 10;
/// Address space is mapped this much at a time. It becomes resident only when touched.
const ARENA_PAGES: usize = 4096;
/// The pages in one of the processor's huge pages.
pub const BLOCK_PAGES: usize = (2 << 20) / PAGE_BYTES;
/// No system has smaller pages.
const SYSTEM_PAGE_BYTES: usize = 4096;

/// Sole ownership of one page. Its memory stays mapped until the `Arenas` have it back.
pub struct Page(NonNull<[u8; PAGE_BYTES]>);

// SAFETY: a `Page` is the only pointer to its bytes, like a `Box`.
unsafe impl Send for Page {}
// SAFETY: a shared `Page` only lets its bytes be read.
unsafe impl Sync for Page {}

impl Deref for Page {
    type Target = [u8; PAGE_BYTES];

    fn deref(&self) -> &Self::Target {
        // SAFETY: the bytes stay mapped while a page is out, and no other `Page` covers them.
        unsafe { self.0.as_ref() }
    }
}

impl DerefMut for Page {
    fn deref_mut(&mut self) -> &mut Self::Target {
        // SAFETY: as in `deref`, and `&mut self` rules out any other borrow.
        unsafe { self.0.as_mut() }
    }
}

impl Page {
    /// Makes it resident.
    pub fn touch(&mut self) {
        self.iter_mut().step_by(SYSTEM_PAGE_BYTES).for_each(|byte| *byte = 0);
    }

    /// The bytes of some pages, with neighbours joined. The kernel copies fewer pieces faster.
    pub fn runs(pages: &[Self]) -> impl Iterator<Item = &[u8]> {
        // SAFETY: see `span`. The pages are borrowed for as long as the result.
        pages.chunk_by(Self::adjoins).map(|run| unsafe { Self::span(run).as_ref() })
    }

    /// The same, to be written to.
    pub fn runs_mut(pages: &mut [Self]) -> impl Iterator<Item = &mut [u8]> {
        // SAFETY: as in `runs`, and `&mut` rules out any other borrow.
        pages.chunk_by_mut(Self::adjoins).map(|run| unsafe { Self::span(run).as_mut() })
    }

    /// Exactly the bytes of pages that adjoin. They lie in one mapping, since each has unused
    /// bytes after its last page, and a page's pointer is derived from that of the whole mapping.
    fn span(run: &[Self]) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(run[0].0.cast(), run.len() * PAGE_BYTES)
    }

    fn adjoins(&self, next: &Self) -> bool {
        self.0.addr().get() + PAGE_BYTES == next.0.addr().get()
    }
}

/// Address space, and the pages of it that are not resident.
pub struct Arenas {
    mappings: Vec<MmapRaw>,
    lent_pages: usize,
    untouched: Vec<Page>,
    /// Whole blocks, which the system may back with a huge page each. A request never gets them
    /// from here, since the first touch of one can take milliseconds.
    untouched_blocks: Vec<Page>,
    /// The least that the system takes back: one page, or several if its own are larger than ours.
    group_pages: usize,
    /// Discarded pages that stay resident until the rest of their group joins them, by its number.
    part_groups: BTreeMap<usize, Vec<Page>>,
}

impl Default for Arenas {
    fn default() -> Self {
        Self {
            mappings: Vec::new(),
            lent_pages: 0,
            untouched: Vec::new(),
            untouched_blocks: Vec::new(),
            group_pages: linux::system_page_bytes().div_ceil(PAGE_BYTES),
            part_groups: BTreeMap::new(),
        }
    }
}

impl Arenas {
    /// A page, unless the system has none.
    pub fn take(&mut self) -> Option<Page> {
        self.next_page().inspect(|_| self.lent_pages += 1)
    }

    fn next_page(&mut self) -> Option<Page> {
        if let Some(mut group) = self.part_groups.first_entry() {
            return if group.get().len() > 1 {
                group.get_mut().pop()
            } else {
                group.remove().pop()
            };
        }
        if self.untouched.is_empty() {
            self.untouched = self.map(false)?;
        }
        self.untouched.pop()
    }

    /// The pages of one block in their order, unless the system has none.
    pub fn take_block(&mut self) -> Option<Vec<Page>> {
        if self.untouched_blocks.is_empty() {
            self.untouched_blocks = self.map(true)?;
        }
        self.lent_pages += BLOCK_PAGES;
        let start = self.untouched_blocks.len() - BLOCK_PAGES;
        Some(self.untouched_blocks.drain(start..).rev().collect())
    }

    /// The pages of a new arena, which begins with a whole block, from the last to the first.
    fn map(&mut self, in_huge_pages: bool) -> Option<Vec<Page>> {
        let block_bytes = BLOCK_PAGES * PAGE_BYTES;
        // The extra block allows for alignment. Some of it is always left at the end, which
        // `Page::span` relies on.
        let bytes = ARENA_PAGES * PAGE_BYTES + block_bytes;
        let mapping = MmapRaw::from(MmapMut::map_anon(bytes).ok()?);
        linux::allow_huge_pages(&mapping, in_huge_pages);
        let start = NonNull::new(mapping.as_mut_ptr())?;
        let skipped = start.addr().get().wrapping_neg() % block_bytes;
        self.mappings.push(mapping);
        // SAFETY: each offset is inside the new mapping, and is handed out once.
        let page = |number| Page(unsafe { start.add(skipped + number * PAGE_BYTES) }.cast());
        Some((0..ARENA_PAGES).rev().map(page).collect())
    }

    /// Takes back pages that will not be used again.
    pub fn retire(&mut self, pages: Vec<Page>) {
        self.lent_pages -= pages.len();
    }

    /// Returns a page's memory to the system, and keeps its address for later.
    pub fn discard(&mut self, page: Page) {
        self.lent_pages -= 1;
        let holds = |mapping: &&MmapRaw| {
            page.as_ptr().addr().wrapping_sub(mapping.as_ptr().addr()) < mapping.len()
        };
        // Or the kernel would fill the holes again, to make huge pages of what is left.
        if let Some(mapping) = self.mappings.iter().find(holds) {
            linux::allow_huge_pages(mapping, false);
        }
        let number = page.as_ptr().addr() / (self.group_pages * PAGE_BYTES);
        let mut group = self.part_groups.remove(&number).unwrap_or_default();
        group.push(page);
        if group.len() < self.group_pages {
            self.part_groups.insert(number, group);
            return;
        }
        group.sort_by_key(|page| page.0);
        Page::runs_mut(&mut group).for_each(linux::release);
        self.untouched.extend(group.into_iter().rev());
    }
}

/// A page that is still out keeps its memory mapped for good, so that no `Page` can dangle.
impl Drop for Arenas {
    fn drop(&mut self) {
        if self.lent_pages > 0 {
            std::mem::forget(std::mem::take(&mut self.mappings));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_outlives_its_arenas() {
        let mut page = Arenas::default().take().unwrap();
        page.fill(7);
        assert_eq!(page[PAGE_BYTES - 1], 7);
    }

    #[test]
    fn a_system_page_of_64_kib_goes_back_once_all_its_pages_have() {
        let mut arenas = Arenas::default();
        arenas.group_pages = 4;
        let mut pages: Vec<_> = (0..12).map(|_| arenas.take().unwrap()).collect();
        pages.iter_mut().for_each(|page| page.fill(1));
        let kept = pages.remove(5);
        fastrand::Rng::with_seed(1).shuffle(&mut pages);

        pages.into_iter().for_each(|page| arenas.discard(page));

        assert!(kept.iter().all(|&byte| byte == 1));
        // Its neighbours are still resident, and so are used first.
        let contents: Vec<_> = (0..11).map(|_| arenas.take().unwrap()[0]).collect();
        assert_eq!(contents, [1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]);
    }
}
