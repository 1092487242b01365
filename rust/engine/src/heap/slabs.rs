//! One shard's pages, and the chunks in them.

use fastrand::Rng;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::class::{CLASS_COUNT, Class};
use super::handle::Handle;
use super::header::Header;
use crate::memory::{Lines, Page, prefetch};
use crate::time::{Deadline, Now};

/// Finding the very sparsest page is not worth an unbounded search.
const COMPACTION_CANDIDATES: usize = 16;

/// How every chunk begins. In a free one, `before` is `Handle::FREE`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
pub(crate) struct Links {
    pub before: Handle,
    pub after: Handle,
}

#[derive(Clone, Copy)]
struct PageState {
    used: u16,
    first_free: Handle,
    /// This page's place in its class's `open` list, while it has a free chunk.
    open_at: u32,
    /// No item here expires sooner, so the sweep can pass the page by.
    earliest: Deadline,
}

#[derive(Default)]
struct ClassState {
    open: Vec<u32>,
    pages: usize,
    free_chunks: usize,
}

/// What every lookup needs to know of a page.
struct Slot {
    page: Option<Page>,
    class: Class,
    chunk_bytes: u16,
}

impl Slot {
    const UNUSED: Self = Self { page: None, class: Class::PAGE, chunk_bytes: 0 };

    fn offset(&self, chunk: Handle) -> usize {
        chunk.position() * usize::from(self.chunk_bytes)
    }
}

pub struct Slabs {
    /// Apart from `states`, so that they stay in the processor's cache.
    pages: Vec<Slot>,
    states: Vec<PageState>,
    unused_numbers: Vec<u32>,
    classes: Box<[ClassState; CLASS_COUNT]>,
    /// A bit for each class with a page's worth of free chunks.
    compactable: u64,
    /// No page is due for a sweep sooner.
    earliest: Deadline,
    /// Where the search for a page that is due goes on.
    next_to_sweep: usize,
    spare: Vec<Page>,
}

impl Slabs {
    /// What the tables here cost for each page.
    pub const BYTES_PER_PAGE: usize = size_of::<Slot>() + size_of::<PageState>() + 4;
    /// What they cost before the first page, beside their own fields.
    pub const BOXED_BYTES: usize = CLASS_COUNT * size_of::<ClassState>();

    pub fn new() -> Self {
        Self {
            pages: vec![Slot::UNUSED],
            states: vec![PageState::new(Handle::NONE)],
            unused_numbers: Vec::new(),
            classes: Box::new(std::array::from_fn(|_| ClassState::default())),
            compactable: 0,
            earliest: Deadline::NEVER,
            next_to_sweep: 0,
            spare: Vec::new(),
        }
    }

    /// From the start of a chunk to the end of its page.
    #[inline(always)]
    pub(crate) fn bytes(&self, chunk: Handle) -> &[u8] {
        let slot = &self.pages[chunk.page()];
        &slot.page.as_ref().expect("a live handle")[slot.offset(chunk)..]
    }

    #[inline(always)]
    pub(crate) fn bytes_mut(&mut self, chunk: Handle) -> &mut [u8] {
        let slot = &mut self.pages[chunk.page()];
        let offset = slot.offset(chunk);
        &mut slot.page.as_mut().expect("a live handle")[offset..]
    }

    #[inline(always)]
    pub fn header(&self, head: Handle) -> &Header {
        Header::ref_from_prefix(self.bytes(head)).expect("a whole chunk").0
    }

    #[inline(always)]
    pub fn header_mut(&mut self, head: Handle) -> &mut Header {
        Header::mut_from_prefix(self.bytes_mut(head)).expect("a whole chunk").0
    }

    #[inline(always)]
    pub(crate) fn links(&self, chunk: Handle) -> Links {
        Links::read_from_prefix(self.bytes(chunk)).expect("a whole chunk").0
    }

    #[inline(always)]
    pub(crate) fn links_mut(&mut self, chunk: Handle) -> &mut Links {
        Links::mut_from_prefix(self.bytes_mut(chunk)).expect("a whole chunk").0
    }

    /// Starts loading the first `count` cache lines of a chunk, unless its page has gone.
    #[inline]
    pub fn prefetch(&self, chunk: Handle, count: usize) {
        if let slot @ Slot { page: Some(page), .. } = &self.pages[chunk.page()] {
            Lines { start: page.as_ptr().wrapping_add(slot.offset(chunk)), count }.prefetch();
        }
    }

    /// Starts loading up to `count` headers of a page, from the position `first` on.
    #[inline]
    pub fn prefetch_headers(&self, page: usize, first: usize, count: usize) {
        let Slot { page: Some(page), chunk_bytes, .. } = &self.pages[page] else { return };
        let chunks = page.chunks_exact(usize::from(*chunk_bytes));
        for chunk in chunks.skip(first).take(count) {
            prefetch(&chunk[0]);
            prefetch(&chunk[Header::BYTES - 1]);
        }
    }

    /// The lines that a chunk lies on.
    #[inline(always)]
    pub fn lines(&self, chunk: Handle) -> Lines {
        Lines::of(&self.bytes(chunk)[..self.pages[chunk.page()].chunk_bytes.into()])
    }

    /// The line that says where a chunk lies.
    pub fn slot_line(&self, chunk: Handle) -> Lines {
        Lines::at(&self.pages[chunk.page()])
    }

    pub fn class_of(&self, chunk: Handle) -> Class {
        self.pages[chunk.page()].class
    }

    pub fn page_count(&self) -> usize {
        self.pages.len() - 1 - self.unused_numbers.len()
    }

    pub fn pages_in(&self, class: Class) -> usize {
        self.classes[class.index()].pages
    }

    pub fn free_chunks(&self, class: Class) -> usize {
        self.classes[class.index()].free_chunks
    }

    /// The caller has seen to a spare page if the class has no free chunk, and fills in `Links`.
    pub(crate) fn allocate(&mut self, class: Class) -> Handle {
        let page = match self.classes[class.index()].open.last() {
            Some(&page) => page as usize,
            None => self.add_page(class),
        };
        let chunk = self.states[page].first_free;
        let next_free = self.links(chunk).after;
        self.states[page].first_free = next_free;
        self.states[page].used += 1;
        if next_free == Handle::NONE {
            self.classes[class.index()].open.pop();
        } else {
            self.prefetch(next_free, 2);
        }
        self.count_free_chunks(class, -1);
        chunk
    }

    pub(crate) fn free(&mut self, chunk: Handle) {
        let page = chunk.page();
        let (class, PageState { first_free, used, .. }) =
            (self.pages[page].class, self.states[page]);
        *self.links_mut(chunk) = Links { before: Handle::FREE, after: first_free };
        self.states[page].first_free = chunk;
        self.states[page].used = used - 1;
        self.count_free_chunks(class, 1);
        if first_free == Handle::NONE {
            self.open(page);
        }
        if used == 1 {
            self.close(page);
            self.remove_page(page);
        }
    }

    /// One more than the highest page number.
    pub fn page_numbers(&self) -> usize {
        self.pages.len()
    }

    /// The class of a page, if its number is in use.
    pub fn class_on(&self, page: usize) -> Option<Class> {
        self.pages.get(page).filter(|slot| slot.page.is_some()).map(|slot| slot.class)
    }

    /// How many chunks are in use on a page.
    pub fn used_on(&self, page: usize) -> usize {
        self.states[page].used.into()
    }

    /// The chunks in use on a page.
    #[inline]
    pub fn chunks_on(&self, page: usize) -> impl Iterator<Item = Handle> {
        self.contents(page).map(|(chunk, _)| chunk)
    }

    #[inline]
    pub fn heads_on(&self, page: usize) -> impl Iterator<Item = Handle> {
        let holds_heads = self.heads_per_page(page) > 0;
        self.chunks_on(page).take_while(move |_| holds_heads)
    }

    /// The chunks in use on a page, with their bytes.
    #[inline(always)]
    pub(crate) fn contents(&self, page: usize) -> impl Iterator<Item = (Handle, &[u8])> {
        let (bytes, chunk_bytes) = match self.pages.get(page) {
            Some(Slot { page: Some(bytes), chunk_bytes, .. }) => (&bytes[..], *chunk_bytes),
            _ => (&[][..], 1),
        };
        let chunks = bytes.chunks_exact(chunk_bytes.into()).enumerate();
        (chunks.filter(|(_, bytes)| !is_free(bytes)))
            .map(move |(position, bytes)| (Handle::new(page, position), bytes))
    }

    /// Whether an item lies at a handle that was good some time ago.
    #[inline(always)]
    pub fn is_head(&self, chunk: Handle) -> bool {
        chunk.position() < self.heads_per_page(chunk.page()) && self.is_in_use(chunk)
    }

    #[inline(always)]
    pub fn is_in_use(&self, chunk: Handle) -> bool {
        !is_free(self.bytes(chunk))
    }

    /// A chunk, free or not, drawn so that every byte has the same chance. It can fail while most
    /// page numbers are unused.
    pub fn random_chunk(&self, random: &mut Rng) -> Option<Handle> {
        (0..64).find_map(|_| {
            let page = random.usize(..self.pages.len());
            Some(Handle::new(page, random.usize(..self.class_on(page)?.chunks_per_page())))
        })
    }

    #[inline(always)]
    fn heads_per_page(&self, page: usize) -> usize {
        self.class_on(page).filter(|class| class.holds_heads()).map_or(0, Class::chunks_per_page)
    }

    /// Picks a page whose chunks fit in the holes of other pages, and stops allocating from it.
    /// The caller copies each of them with `copy_out`, and then calls `remove_page`.
    #[inline]
    pub fn begin_compaction(&mut self) -> Option<usize> {
        let class = self.classes.get(self.compactable.trailing_zeros() as usize)?;
        let candidates = class.open.iter().take(COMPACTION_CANDIDATES).map(|&page| page as usize);
        let page = candidates.min_by_key(|&page| self.states[page].used)?;
        self.close(page);
        Some(page)
    }

    pub(crate) fn copy_out(&mut self, from: Handle) -> Handle {
        let class = self.class_of(from);
        let to = self.allocate(class);
        let Ok([Slot { page: Some(source), .. }, Slot { page: Some(target), .. }]) =
            self.pages.get_disjoint_mut([from.page(), to.page()])
        else {
            unreachable!("a page being emptied is closed to allocation")
        };
        let len = class.chunk_bytes();
        target[to.position() * len..][..len]
            .copy_from_slice(&source[from.position() * len..][..len]);
        to
    }

    /// Makes a closed page spare.
    pub fn remove_page(&mut self, page: usize) {
        let (class, used) = (self.pages[page].class, self.states[page].used);
        self.count_free_chunks(class, used as isize - class.chunks_per_page() as isize);
        self.classes[class.index()].pages -= 1;
        self.states[page].earliest = Deadline::NEVER;
        self.spare.extend(std::mem::replace(&mut self.pages[page], Slot::UNUSED).page);
        self.unused_numbers.push(page as u32);
    }

    pub(super) fn spare_pages(&mut self) -> &mut Vec<Page> {
        &mut self.spare
    }

    pub(super) fn take_pages(&mut self) -> Vec<Page> {
        self.pages.drain(..).filter_map(|slot| slot.page).chain(self.spare.drain(..)).collect()
    }

    pub fn sweep_by(&mut self, head: Handle, deadline: Deadline) {
        if deadline != Deadline::NEVER {
            let earliest = &mut self.states[head.page()].earliest;
            *earliest = deadline.min(*earliest);
            self.earliest = deadline.min(self.earliest);
        }
    }

    pub fn sweep_every_page(&mut self) {
        self.earliest = Deadline::PAST;
        let pages = self.states.iter_mut().zip(&self.pages);
        for (state, _) in pages.filter(|(_, slot)| slot.class.holds_heads()) {
            state.earliest = Deadline::PAST;
        }
    }

    #[inline]
    pub fn take_due_page(&mut self, now: Now) -> Option<usize> {
        if !self.earliest.has_passed(now) {
            return None;
        }
        let mut round = (self.next_to_sweep..self.states.len()).chain(0..self.next_to_sweep);
        let Some(page) = round.find(|&page| self.states[page].earliest.has_passed(now)) else {
            self.earliest = self.states.iter().map(|state| state.earliest).min()?;
            return None;
        };
        (self.states[page].earliest, self.next_to_sweep) = (Deadline::NEVER, page + 1);
        Some(page)
    }

    fn add_page(&mut self, class: Class) -> usize {
        let page = self.unused_numbers.pop().map_or(self.pages.len(), |number| number as usize);
        let state = PageState::new(Handle::new(page, 0));
        if page == self.pages.len() {
            self.pages.push(Slot::UNUSED);
            self.states.push(state);
        }
        let memory = self.spare.pop().expect("pages were reserved");
        self.pages[page] =
            Slot { page: Some(memory), class, chunk_bytes: class.chunk_bytes() as u16 };
        self.states[page] = state;
        let mut after = Handle::NONE;
        for position in (0..class.chunks_per_page()).rev() {
            let chunk = Handle::new(page, position);
            *self.links_mut(chunk) = Links { before: Handle::FREE, after };
            after = chunk;
        }
        self.classes[class.index()].pages += 1;
        self.count_free_chunks(class, class.chunks_per_page() as isize);
        self.open(page);
        page
    }

    fn open(&mut self, page: usize) {
        let open = &mut self.classes[self.pages[page].class.index()].open;
        self.states[page].open_at = open.len() as u32;
        open.push(page as u32);
    }

    fn close(&mut self, page: usize) {
        let (class, open_at) = (self.pages[page].class, self.states[page].open_at);
        let open = &mut self.classes[class.index()].open;
        open.swap_remove(open_at as usize);
        if let Some(&moved) = open.get(open_at as usize) {
            self.states[moved as usize].open_at = open_at;
        }
    }

    #[inline(always)]
    fn count_free_chunks(&mut self, class: Class, change: isize) {
        let free = &mut self.classes[class.index()].free_chunks;
        *free = free.wrapping_add_signed(change);
        let compactable = u64::from(*free >= class.chunks_per_page());
        self.compactable = self.compactable & !(1 << class.index()) | compactable << class.index();
    }
}

#[inline(always)]
fn is_free(chunk: &[u8]) -> bool {
    chunk.starts_with(Handle::FREE.as_bytes())
}

impl PageState {
    fn new(first_free: Handle) -> Self {
        Self { used: 0, first_free, open_at: 0, earliest: Deadline::NEVER }
    }
}
