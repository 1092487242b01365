//! The bulk of a large value: whole pages that never change, shared by counting references.
//!
//! A writer fills them before it takes its shard's lock, and a reader keeps them after letting go
//! of it, so the time under the lock does not grow with the value.

use std::borrow::Cow;
use std::sync::Arc;

use super::arena::{PAGE_BYTES, Page};
use super::lines::{self, Lines};
use super::pool::Pool;

/// Pages that were filled together. They go back to the pool with their last holder.
pub(super) struct Extent {
    pub pages: Vec<Page>,
    pub pool: Arc<Pool>,
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.pool.give_back(self.pages.drain(..));
    }
}

/// The leading whole pages of a value. A clone shares them, and outlives any change to the item.
#[derive(Clone, Default)]
pub struct Pages {
    /// Apart from the others, so that a clone seldom allocates.
    first: Option<Arc<Extent>>,
    /// What was appended while a reader held the extent before it.
    later: Vec<Arc<Extent>>,
}

impl From<Extent> for Pages {
    fn from(extent: Extent) -> Self {
        Self { first: (!extent.pages.is_empty()).then(|| Arc::new(extent)), later: Vec::new() }
    }
}

impl Pages {
    /// About what the heap holds for one of these, beside the pages.
    pub(crate) const OVERHEAD_BYTES: usize = 160;

    /// How many bytes they hold.
    #[inline]
    pub fn len(&self) -> usize {
        self.extents().map(|extent| extent.pages.len() * PAGE_BYTES).sum()
    }

    /// Whether the value is too short to have any.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// The bytes of each page, in order.
    pub fn slices(&self) -> impl Iterator<Item = &[u8]> {
        self.extents().flat_map(|extent| &extent.pages).map(|page| &page[..])
    }

    /// The same bytes in as few pieces as can be.
    pub fn runs(&self) -> impl Iterator<Item = &[u8]> {
        self.extents().flat_map(|extent| Page::runs(&extent.pages))
    }

    /// Loads them into the processor's cache.
    pub fn load(&self) {
        self.extents().flat_map(|extent| &extent.pages).for_each(|page| lines::load(page));
    }

    /// The count of references, which a clone writes to, and the list that follows it. If an `Arc`
    /// kept its counts elsewhere, only a hint would miss.
    pub(crate) fn record_lines(&self) -> Lines {
        let start = self.first.as_ref().map(|extent| Arc::as_ptr(extent).cast::<u8>());
        start.map_or(Lines::NONE, |start| Lines { start: start.wrapping_sub(16), count: 2 })
    }

    /// Whether they are the very same pages, and not merely equal.
    pub fn is(&self, other: &Self) -> bool {
        self.extents().map(Arc::as_ptr).eq(other.extents().map(Arc::as_ptr))
    }

    /// Adds pages at the end, without copying them.
    pub(crate) fn append(&mut self, more: Self) {
        for mut extent in more.first.into_iter().chain(more.later) {
            let Some(last) = self.later.last_mut().or(self.first.as_mut()) else {
                self.first = Some(extent);
                continue;
            };
            match Arc::get_mut(last).zip(Arc::get_mut(&mut extent)) {
                Some((last, next)) => last.pages.append(&mut next.pages),
                None => self.later.push(extent),
            }
        }
    }

    #[inline]
    fn extents(&self) -> impl Iterator<Item = &Arc<Extent>> {
        self.first.iter().chain(&self.later)
    }
}

/// A value as it was received: perhaps in pages at first, and then in bytes of any length.
#[derive(Clone, Copy, Default)]
pub struct Pieces<'a> {
    pub pages: Option<&'a Pages>,
    pub rest: &'a [u8],
}

impl<'a> From<&'a [u8]> for Pieces<'a> {
    fn from(rest: &'a [u8]) -> Self {
        Self { pages: None, rest }
    }
}

impl<'a> Pieces<'a> {
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "nothing asks")]
    pub fn len(self) -> usize {
        self.pages.map_or(0, Pages::len) + self.rest.len()
    }

    /// All of the value, or else at least its first page.
    #[inline]
    pub fn start(self) -> &'a [u8] {
        self.pages.and_then(|pages| pages.slices().next()).unwrap_or(self.rest)
    }

    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        self.pages.into_iter().flat_map(Pages::slices).chain([self.rest])
    }

    /// Whether it is these `len` bytes, which begin with a piece for each of its pages.
    #[inline]
    pub(crate) fn is_made_of<'b>(
        self,
        len: usize,
        mut pieces: impl Iterator<Item = &'b [u8]>,
    ) -> bool {
        let mut rest = self.rest;
        self.len() == len
            && self.pages.is_none_or(|pages| pages.slices().all(|page| pieces.next() == Some(page)))
            && pieces.all(|piece| rest.split_off(..piece.len()) == Some(piece))
    }

    pub fn joined(self) -> Cow<'a, [u8]> {
        match self.pages {
            Some(_) => self.iter().collect::<Vec<_>>().concat().into(),
            None => self.rest.into(),
        }
    }
}

/// A value on its way into the store: its whole pages, and less than a page after them.
#[derive(Default)]
pub struct Value<'a> {
    /// The client's flags, which say how to read it.
    pub flags: u32,
    pub pages: Pages,
    pub tail: &'a [u8],
}

impl<'a> Value<'a> {
    /// Copies the whole pages of `bytes`. `None` if the system has no memory for them.
    #[inline]
    pub fn copy_of(bytes: &'a [u8], flags: u32, pool: &Arc<Pool>) -> Option<Self> {
        Self::of(bytes.into(), flags, pool)
    }

    /// The same, but what is in pages already is only shared.
    #[inline(always)]
    pub fn of(pieces: Pieces<'a>, flags: u32, pool: &Arc<Pool>) -> Option<Self> {
        let (whole, tail) = pieces.rest.as_chunks();
        if pieces.pages.is_none() && whole.is_empty() {
            return Some(Self { flags, pages: Pages::default(), tail });
        }
        Some(Self { flags, pages: join_pages(pieces.pages, whole, pool)?, tail })
    }

    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "nothing asks")]
    pub fn len(&self) -> usize {
        self.pages.len() + self.tail.len()
    }
}

fn join_pages(
    shared: Option<&Pages>,
    copied: &[[u8; PAGE_BYTES]],
    pool: &Arc<Pool>,
) -> Option<Pages> {
    let mut pages = shared.cloned().unwrap_or_default();
    if !copied.is_empty() {
        let mut extent = Extent { pages: Vec::with_capacity(copied.len()), pool: pool.clone() };
        pool.take(copied.len(), &mut extent.pages).then_some(())?;
        extent.pages.iter_mut().zip(copied).for_each(|(page, bytes)| page.copy_from_slice(bytes));
        pages.append(extent.into());
    }
    Some(pages)
}
