//! The bulk of a large value: whole pages that never change, shared by counting references.
//!
//! A writer fills them before it takes its shard's lock, and a reader keeps them after letting go
//! of it, so the time under the lock does not grow with the value.

use std::sync::Arc;

use super::arena::{PAGE_BYTES, Page};
use super::pool::Pool;

/// Pages that were filled together. They go back to the pool with their last holder.
struct Extent {
    pages: Vec<Page>,
    pool: Arc<Pool>,
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.pool.give_back(self.pages.drain(..));
    }
}

/// The leading whole pages of a value. A clone shares them, and outlives any change to the item.
#[derive(Clone, Default)]
pub struct Pages(Vec<Arc<Extent>>);

impl Pages {
    /// About what the heap holds for one of these, beside the pages.
    pub(crate) const OVERHEAD_BYTES: usize = 160;

    /// How many bytes they hold.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.iter().map(|extent| extent.pages.len() * PAGE_BYTES).sum()
    }

    /// Whether the value is too short to have any.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes of each page, in order.
    pub fn slices(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().flat_map(|extent| &extent.pages).map(|page| &page[..])
    }

    /// Whether they are the very same pages, and not merely equal.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.0.iter().map(Arc::as_ptr).eq(other.0.iter().map(Arc::as_ptr))
    }

    /// Adds pages at the end, without copying them.
    pub(crate) fn append(&mut self, more: Self) {
        for mut extent in more.0 {
            match self.0.last_mut().and_then(Arc::get_mut).zip(Arc::get_mut(&mut extent)) {
                Some((last, next)) => last.pages.append(&mut next.pages),
                None => self.0.push(extent),
            }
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
        let (whole, tail) = bytes.as_chunks();
        let pages = if whole.is_empty() { Pages::default() } else { copy_pages(whole, pool)? };
        Some(Self { flags, pages, tail })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.pages.len() + self.tail.len()
    }
}

fn copy_pages(contents: &[[u8; PAGE_BYTES]], pool: &Arc<Pool>) -> Option<Pages> {
    let mut extent = Extent { pages: Vec::with_capacity(contents.len()), pool: pool.clone() };
    pool.take(contents.len(), &mut extent.pages).then(|| {
        extent.pages.iter_mut().zip(contents).for_each(|(page, bytes)| page.copy_from_slice(bytes));
        Pages(vec![Arc::new(extent)])
    })
}
