//! The whole pages of a value, filled as its bytes come.

use std::io::{self, IoSliceMut};
use std::sync::Arc;

use arrayvec::ArrayVec;

use super::arena::{PAGE_BYTES, Page};
use super::pages::{Extent, Pages};
use super::pool::Pool;

/// In a virtual machine, the faults of so many pages that are not resident can take 2 ms.
const FRESH_PAGES_PER_READ: usize = 8;

/// A read can begin and end within a page, and go on beyond the last.
const MAX_SPACES: usize = Upload::MAX_READ_BYTES / PAGE_BYTES + 2;

/// Takes each page only when there are bytes for it. The pages are not charged against the memory
/// limit until an item has them.
pub struct Upload {
    extent: Extent,
    len: usize,
    capacity: usize,
}

impl Upload {
    /// The most that one `read` may be asked for.
    pub const MAX_READ_BYTES: usize = 1 << 20;

    /// For a value of this size. What it has after its last whole page is the caller's to keep.
    pub fn new(size: usize, pool: &Arc<Pool>) -> Self {
        let pages = Vec::with_capacity((size / PAGE_BYTES).min(MAX_SPACES));
        let extent = Extent { pages, pool: pool.clone() };
        Self { extent, len: 0, capacity: size - size % PAGE_BYTES }
    }

    /// How many bytes it has been given.
    pub fn filled_bytes(&self) -> usize {
        self.len
    }

    /// A copy of those bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Page::runs(&self.extent.pages).collect::<Vec<_>>().concat();
        bytes.truncate(self.len);
        bytes
    }

    /// How many more it takes.
    pub fn missing_bytes(&self) -> usize {
        self.capacity - self.len
    }

    /// How many it can be given at once, without holding up the thread's other clients.
    pub fn quick_bytes(&self) -> usize {
        (self.extent.pool.free_pages() + FRESH_PAGES_PER_READ) * PAGE_BYTES
    }

    /// The memory that it holds.
    pub fn held_bytes(&self) -> usize {
        self.extent.pages.len() * PAGE_BYTES
    }

    /// Copies in as much as it takes, and returns the rest.
    pub fn extend<'a>(&mut self, bytes: &'a [u8]) -> io::Result<&'a [u8]> {
        let mut rest = bytes;
        for space in self.spaces(bytes.len())? {
            space.copy_from_slice(rest.split_off(..space.len()).expect("no more than was asked"));
        }
        self.len += bytes.len() - rest.len();
        Ok(rest)
    }

    /// Has `read` fill up to `limit` bytes: the pages, and then `beyond`. Returns how many went
    /// there.
    pub fn read(
        &mut self,
        limit: usize,
        beyond: &mut [u8],
        read: impl FnOnce(&mut [IoSliceMut]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let missing = self.missing_bytes();
        let spaces = self.spaces(limit)?.chain([&mut beyond[..limit.saturating_sub(missing)]]);
        let count = read(&mut spaces.map(IoSliceMut::new).collect::<ArrayVec<_, MAX_SPACES>>())?;
        self.len += count.min(missing);
        let Extent { pages, pool } = &mut self.extent;
        pool.give_back(pages.drain(self.len.div_ceil(PAGE_BYTES)..));
        Ok(count.saturating_sub(missing))
    }

    /// The pages, which must be full: until then they show what an earlier value left in them.
    pub fn into_pages(mut self) -> Pages {
        assert_eq!(self.missing_bytes(), 0, "the value has not arrived");
        self.extent.pages.shrink_to_fit();
        self.extent.into()
    }

    /// The places of the next `limit` bytes.
    fn spaces(&mut self, limit: usize) -> io::Result<impl Iterator<Item = &mut [u8]>> {
        let (start, end) = (self.len, self.len + limit.min(self.missing_bytes()));
        let Extent { pages, pool } = &mut self.extent;
        if !pool.take(end.div_ceil(PAGE_BYTES), pages) {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let mut position = start - start % PAGE_BYTES;
        Ok(Page::runs_mut(&mut pages[start / PAGE_BYTES..]).map(move |run| {
            let (first, len) = (position, run.len());
            position += len;
            &mut run[start.saturating_sub(first)..end.saturating_sub(first).min(len)]
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_value_is_whole_however_its_reads_are_cut_and_its_pages_lie() {
        let (mut random, pool) = (fastrand::Rng::with_seed(1), Arc::new(Pool::new(0)));
        for _ in 0..50 {
            let mut pages = Vec::new();
            pool.take(80, &mut pages);
            // Some runs of neighbours stay.
            (0..random.usize(..40))
                .for_each(|_| pages.swap(random.usize(..80), random.usize(..80)));
            pool.give_back(pages.into_iter());

            let mut sent = vec![0; random.usize(..80 * PAGE_BYTES)];
            random.fill(&mut sent);
            let (mut upload, mut unread) = (Upload::new(sent.len(), &pool), &sent[..]);
            let (mut tail, mut beyond) = (Vec::new(), [0; PAGE_BYTES]);
            while !unread.is_empty() {
                let limit = unread.len().min(Upload::MAX_READ_BYTES);
                let mut arrived = unread.split_off(..random.usize(1..=limit)).unwrap();
                let len = upload.read(limit, &mut beyond, |spaces| arrived.read_vectored(spaces));
                tail.extend(&beyond[..len.unwrap()]);
                assert_eq!(upload.held_bytes(), upload.filled_bytes().next_multiple_of(PAGE_BYTES));
            }
            let pages = upload.into_pages();
            assert!(pages.runs().chain([&tail[..]]).collect::<Vec<_>>().concat() == sent);
        }
    }
}
