//! From a key's hash to its item, by extendible hashing.
//!
//! The top bits of the hash's `position` pick a segment, which is one page. A full segment splits alone, so growth
//! never moves more than a page of entries at once. Other bits pick a bucket of one cache line and
//! give a tag. Neither changes in a split, which is what lets a dump's cursor outlast one.

use wide::u8x16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::heap::Handle;
use crate::memory::{Lines, PAGE_BYTES, Page};
use memglass_journal::set_bits;

const SLOTS: usize = 12;
const LANES: usize = 4;
pub const BUCKETS_PER_SEGMENT: usize = PAGE_BYTES / size_of::<Bucket>();
/// Five sixths full: past that, a miss reads several buckets.
const MAX_ENTRIES: usize = BUCKETS_PER_SEGMENT * SLOTS * 5 / 6;
/// Well under the split, so that one key coming and going cannot cause both.
const MERGE_AT: usize = MAX_ENTRIES / 2;
const EMPTY: u8 = 0;

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
struct Bucket {
    tags: [u8; SLOTS],
    /// Entries that found this bucket full and went on to the next, counted in lanes so that most
    /// searches can end here all the same. A count that has reached its limit stays there.
    overflowed: [u8; LANES],
    handles: [Handle; SLOTS],
}

const _: () = assert!(size_of::<Bucket>() == 64);

fn tag(hash: u64) -> u8 {
    ((hash >> 8) as u8).max(EMPTY + 1)
}

fn lane(hash: u64) -> usize {
    (hash >> 24) as usize % LANES
}

fn home(hash: u64) -> usize {
    (hash >> 16) as usize % BUCKETS_PER_SEGMENT
}

/// The hash, bent so that the low end of the range is about twice as dense as the high end. Spread
/// evenly, all segments would split at one time, and the index would then be more than half empty.
#[inline]
fn position(hash: u64) -> u64 {
    let bulge = ((u128::from(hash) * u128::from(!hash)) >> 64) as u64;
    hash - bulge / 4 - bulge / 16
}

fn probe(home: usize) -> impl Iterator<Item = usize> {
    (0..BUCKETS_PER_SEGMENT).map(move |step| (home + step) % BUCKETS_PER_SEGMENT)
}

impl Bucket {
    /// Compares all the tags at once.
    #[inline(always)]
    fn slots_tagged(&self, tag: u8) -> impl Iterator<Item = usize> + use<> {
        let line = u8x16::from(*self.as_bytes().first_chunk::<16>().expect("16 bytes"));
        set_bits(line.simd_eq(u8x16::splat(tag)).to_bitmask() & ((1 << SLOTS) - 1))
    }

    fn entries(&self) -> impl Iterator<Item = Handle> {
        (0..SLOTS).filter(|&slot| self.tags[slot] != EMPTY).map(|slot| self.handles[slot])
    }
}

struct Segment {
    page: Page,
    /// The top `depth` bits of every position here, in place.
    prefix: u64,
    depth: u32,
    len: u32,
}

impl Segment {
    fn new(mut page: Page, prefix: u64, depth: u32) -> Self {
        page.fill(0);
        Self { page, prefix, depth, len: 0 }
    }

    fn buckets(&self) -> &[Bucket; BUCKETS_PER_SEGMENT] {
        zerocopy::transmute_ref!(&*self.page)
    }

    fn buckets_mut(&mut self) -> &mut [Bucket; BUCKETS_PER_SEGMENT] {
        zerocopy::transmute_mut!(&mut *self.page)
    }

    fn last_position(&self) -> u64 {
        self.prefix | u64::MAX >> self.depth
    }

    /// The bucket, slot and handle of the first entry for `hash` that `accept`s.
    #[inline(always)]
    fn locate(&self, hash: u64, accept: impl Fn(Handle) -> bool) -> Option<(usize, usize, Handle)> {
        for number in probe(home(hash)) {
            let bucket = &self.buckets()[number];
            for slot in bucket.slots_tagged(tag(hash)) {
                if accept(bucket.handles[slot]) {
                    return Some((number, slot, bucket.handles[slot]));
                }
            }
            if bucket.overflowed[lane(hash)] == 0 {
                break;
            }
        }
        None
    }

    fn insert(&mut self, hash: u64, handle: Handle) {
        self.len += 1;
        for number in probe(home(hash)) {
            let bucket = &mut self.buckets_mut()[number];
            if let Some(slot) = bucket.slots_tagged(EMPTY).next() {
                (bucket.tags[slot], bucket.handles[slot]) = (tag(hash), handle);
                return;
            }
            bucket.overflowed[lane(hash)] = bucket.overflowed[lane(hash)].saturating_add(1);
        }
        unreachable!("a segment splits before it is full")
    }

    fn handles(&self) -> Vec<Handle> {
        self.buckets().iter().flat_map(Bucket::entries).collect()
    }
}

pub struct Index {
    /// Segment numbers by the top `depth` bits of a position.
    directory: Vec<u32>,
    depth: u32,
    segments: Vec<Segment>,
}

impl Index {
    pub fn new(page: Page) -> Self {
        Self { directory: vec![0; 2], depth: 1, segments: vec![Segment::new(page, 0, 0)] }
    }

    /// It cannot be used afterwards.
    pub fn take_pages(&mut self) -> Vec<Page> {
        self.segments.drain(..).map(|segment| segment.page).collect()
    }

    pub fn len(&self) -> usize {
        self.segments.iter().map(|segment| segment.handles().len()).sum()
    }

    pub fn page_count(&self) -> usize {
        self.segments.len()
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, accept: impl Fn(Handle) -> bool) -> Option<Handle> {
        self.segment(hash).locate(hash, accept).map(|(.., handle)| handle)
    }

    #[inline(always)]
    pub fn line(&self, hash: u64) -> Lines {
        Lines::at(&self.segment(hash).buckets()[home(hash)])
    }

    /// Whether `split` must come before an `insert` of this hash.
    #[inline(always)]
    pub fn is_full_at(&self, hash: u64) -> bool {
        self.segment(hash).len as usize >= MAX_ENTRIES
    }

    pub fn insert(&mut self, hash: u64, handle: Handle) {
        self.segment_mut(hash).insert(hash, handle);
    }

    /// For an item that has moved.
    pub fn replace(&mut self, hash: u64, old: Handle, new: Handle) {
        let segment = self.segment_mut(hash);
        let (bucket, slot, _) =
            segment.locate(hash, |handle| handle == old).expect("an indexed item");
        segment.buckets_mut()[bucket].handles[slot] = new;
    }

    pub fn remove(&mut self, hash: u64, old: Handle) {
        let segment = self.segment_mut(hash);
        let (bucket, slot, _) =
            segment.locate(hash, |handle| handle == old).expect("an indexed item");
        segment.buckets_mut()[bucket].tags[slot] = EMPTY;
        segment.len -= 1;
        for passed in probe(home(hash)).take_while(|&number| number != bucket) {
            let count = &mut segment.buckets_mut()[passed].overflowed[lane(hash)];
            *count -= u8::from(*count < u8::MAX);
        }
    }

    pub fn split(&mut self, hash: u64, page: Page, rehash: impl Fn(&[Handle]) -> Vec<u64>) {
        if self.segment(hash).depth == self.depth {
            self.directory.resize(2 * self.directory.len(), 0);
            self.depth += 1;
            (0..self.segments.len()).for_each(|number| self.point_directory_at(number));
        }
        let lower = self.segment_mut(hash);
        let handles = lower.handles();
        lower.page.fill(0);
        (lower.len, lower.depth) = (0, lower.depth + 1);
        let upper = Segment::new(page, lower.last_position() + 1, lower.depth);
        self.segments.push(upper);
        self.point_directory_at(self.segments.len() - 1);
        self.insert_all(&handles, rehash);
    }

    /// Folds the segment of `hash` into its sibling if both are sparse, and returns its page.
    pub fn merge(&mut self, hash: u64, rehash: impl Fn(&[Handle]) -> Vec<u64>) -> Option<Page> {
        let Segment { prefix, depth, len, .. } = *self.segment(hash);
        if depth == 0 || len as usize > MERGE_AT / 2 {
            return None;
        }
        let last_bit = 1 << (64 - depth);
        let (leaving, staying) = (self.number(prefix), self.number(prefix ^ last_bit));
        let sibling = &mut self.segments[staying];
        if sibling.depth != depth || (sibling.len + len) as usize > MERGE_AT {
            return None;
        }
        (sibling.prefix, sibling.depth) = (prefix & !last_bit, depth - 1);
        self.point_directory_at(staying);
        let merged = self.segments.swap_remove(leaving);
        if leaving < self.segments.len() {
            self.point_directory_at(leaving);
        }
        self.insert_all(&merged.handles(), rehash);
        Some(merged.page)
    }

    /// Visits the entries of the segment of `from` that belong in `bucket` and are at that
    /// position or later. Returns the `from` of the next segment.
    pub fn scan(
        &self,
        bucket: usize,
        from: u64,
        hash_of: impl Fn(Handle) -> u64,
        mut visit: impl FnMut(Handle),
    ) -> Option<u64> {
        let segment = &self.segments[self.number(from)];
        for candidates in probe(bucket).map(|number| &segment.buckets()[number]) {
            for handle in candidates.entries() {
                let hash = hash_of(handle);
                if home(hash) == bucket && position(hash) >= from {
                    visit(handle);
                }
            }
            if candidates.overflowed == [0; LANES] {
                break;
            }
        }
        segment.last_position().checked_add(1)
    }

    fn insert_all(&mut self, handles: &[Handle], rehash: impl Fn(&[Handle]) -> Vec<u64>) {
        for (hash, &handle) in rehash(handles).into_iter().zip(handles) {
            self.insert(hash, handle);
        }
    }

    fn point_directory_at(&mut self, number: usize) {
        let segment = &self.segments[number];
        for entry in self.entry(segment.prefix)..=self.entry(segment.last_position()) {
            self.directory[entry] = number as u32;
        }
    }

    fn entry(&self, position: u64) -> usize {
        (position >> (64 - self.depth)) as usize
    }

    fn number(&self, position: u64) -> usize {
        self.directory[self.entry(position)] as usize
    }

    #[inline(always)]
    fn segment(&self, hash: u64) -> &Segment {
        &self.segments[self.number(position(hash))]
    }

    #[inline(always)]
    fn segment_mut(&mut self, hash: u64) -> &mut Segment {
        let number = self.number(position(hash));
        &mut self.segments[number]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Pool;

    #[test]
    fn entries_are_found_after_more_have_overflowed_than_a_lane_can_count() {
        let (pool, mut pages) = (Pool::new(1), Vec::new());
        pool.take(1, &mut pages);
        let mut index = Index::new(pages.remove(0));
        // One bucket, one tag and one lane for all.
        let (hash, handles) = (0, (1..=400).map(|page| Handle::new(page, 0)));
        handles.clone().for_each(|handle| index.insert(hash, handle));
        for handle in handles {
            assert_eq!(index.find(hash, |found| found == handle), Some(handle));
            index.remove(hash, handle);
            assert_eq!(index.find(hash, |found| found == handle), None);
        }
    }
}
