//! The keys that one connection has lately read.
//!
//! Every read appends to a ring, and only writes search. Misses, single hits and the hits of
//! multi-gets have a ring each, so that a flood of one kind does not push out the others.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::stamp::{Span, Stamp, fingerprint};
use crate::time::Now;

/// A write this long after a read is unlikely to be built on it.
const MEMORY_SECONDS: u16 = 60;
/// The places that a ring can always have.
const FIRST_LEN: usize = 8;
/// What all rings of the process may take beyond that.
const SHARED_BYTES: usize = 8 << 20;
/// Longer rings may use only half of it, so that a few connections cannot leave the rest nothing.
const MODEST_LEN: usize = 128;
const PLACE_BYTES: usize = size_of::<u16>() + size_of::<Entry>();

static SHARED_BYTES_TAKEN: AtomicUsize = AtomicUsize::new(0);

/// What a read found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Nothing,
    Value,
    /// A value, in a request that named other keys too.
    OneOfMany,
}

impl Found {
    const ALL: [Self; 3] = [Self::Nothing, Self::Value, Self::OneOfMany];

    /// How many such reads are remembered.
    const fn limit(self) -> usize {
        match self {
            Self::Nothing => 1024,
            Self::Value => 128,
            Self::OneOfMany => 256,
        }
    }
}

/// A connection's latest read of a key.
#[derive(Clone, Copy)]
pub struct Read {
    pub missed: bool,
    /// What has happened in the key's shard since.
    pub span: Span,
    pub age_seconds: u16,
    /// How many reads of the same kind the connection has made since.
    pub later_reads: usize,
}

#[derive(Default)]
pub struct Reads {
    rings: [Ring; Found::ALL.len()],
    /// When the latest read was made.
    latest_seconds: u32,
}

impl Reads {
    #[inline(always)]
    pub fn note(&mut self, hash: u64, found: Found, stamp: Stamp, now: Now) {
        // The rings keep only the low bits of a time, which must not come round again.
        if self.are_all_old(now) {
            self.clear();
        }
        self.latest_seconds = now.seconds();
        let entry = Entry { key: fingerprint(hash), stamp, seconds: now.seconds() as u16 };
        self.rings[found as usize].push(entry, found.limit());
    }

    /// `latest` is the latest stamp of the key's shard.
    #[inline]
    pub fn recall(&self, hash: u64, latest: Stamp, now: Now) -> Option<Read> {
        if self.are_all_old(now) {
            return None;
        }
        let reads = Found::ALL.into_iter().filter_map(|found| {
            let (entry, later_reads) = self.rings[found as usize].find(fingerprint(hash))?;
            Some(Read {
                missed: found == Found::Nothing,
                span: Span { after: entry.stamp, through: latest },
                age_seconds: entry.age_seconds(now.seconds() as u16),
                later_reads,
            })
        });
        // In a tie the miss is the later: a key can leave without an event, but not arrive.
        (reads.filter(|read| read.age_seconds <= MEMORY_SECONDS))
            .reduce(|one, other| if one.span.contains(other.span.after) { other } else { one })
    }

    #[inline]
    pub fn forget(&mut self, hash: u64) {
        self.rings.iter_mut().for_each(|ring| ring.forget(fingerprint(hash)));
    }

    #[inline]
    fn are_all_old(&self, now: Now) -> bool {
        now.seconds() > self.latest_seconds + u32::from(MEMORY_SECONDS)
    }

    #[cold]
    fn clear(&mut self) {
        self.rings = Default::default();
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(2))]
struct Entry {
    key: u32,
    stamp: Stamp,
    seconds: u16,
}

impl Entry {
    fn age_seconds(self, now_seconds: u16) -> u16 {
        now_seconds.wrapping_sub(self.seconds)
    }
}

/// Part of a key. It is never 0.
fn tag(key: u32) -> u16 {
    ((key >> 16) as u16).max(1)
}

#[derive(Default)]
struct Ring {
    /// Apart from the entries, so that a search reads little memory. 0 marks an empty place.
    tags: Box<[u16]>,
    entries: Box<[Entry]>,
    /// The oldest place, which is taken next.
    next: usize,
}

impl Ring {
    #[inline]
    fn push(&mut self, entry: Entry, limit: usize) {
        if self.tags.len() < limit && self.tags.get(self.next) != Some(&0) {
            self.grow(entry, limit);
        }
        (self.tags[self.next], self.entries[self.next]) = (tag(entry.key), entry);
        self.next = if self.next + 1 == self.tags.len() { 0 } else { self.next + 1 };
    }

    /// Makes room, if the oldest read still matters and there is memory to spare.
    #[cold]
    fn grow(&mut self, now: Entry, limit: usize) {
        let (len, oldest) = (self.tags.len(), self.entries.get(self.next));
        let new_len = (len * 4).clamp(FIRST_LEN, limit);
        let ceiling = if new_len > MODEST_LEN { SHARED_BYTES / 2 } else { SHARED_BYTES };
        let take = |taken| {
            Some(taken + shared_bytes(new_len) - shared_bytes(len)).filter(|&sum| sum <= ceiling)
        };
        if oldest.is_some_and(|oldest| {
            oldest.age_seconds(now.seconds) > MEMORY_SECONDS
                || SHARED_BYTES_TAKEN.fetch_update(Relaxed, Relaxed, take).is_err()
        }) {
            return;
        }
        self.tags = lengthened(&self.tags, self.next, new_len);
        self.entries = lengthened(&self.entries, self.next, new_len);
        self.next = len;
    }

    /// The key's newest entry, and the number of those that are newer still.
    #[inline]
    fn find(&self, key: u32) -> Option<(Entry, usize)> {
        if !self.tags.contains(&tag(key)) {
            return None;
        }
        let newest_first = (0..self.next).rev().chain((self.next..self.tags.len()).rev());
        let (newer, place) = newest_first.enumerate().find(|&(_, at)| self.holds(at, key))?;
        Some((self.entries[place], newer))
    }

    #[inline]
    fn forget(&mut self, key: u32) {
        if self.tags.contains(&tag(key)) {
            for place in 0..self.tags.len() {
                if self.holds(place, key) {
                    self.tags[place] = 0;
                }
            }
        }
    }

    #[inline]
    fn holds(&self, place: usize, key: u32) -> bool {
        self.tags[place] == tag(key) && self.entries[place].key == key
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if self.tags.len() > FIRST_LEN {
            SHARED_BYTES_TAKEN.fetch_sub(shared_bytes(self.tags.len()), Relaxed);
        }
    }
}

fn shared_bytes(len: usize) -> usize {
    len.saturating_sub(FIRST_LEN) * PLACE_BYTES
}

/// A ring's places, oldest first, and then empty ones.
fn lengthened<T: Copy + Default>(places: &[T], oldest: usize, len: usize) -> Box<[T]> {
    let kept = places[oldest..].iter().chain(&places[..oldest]).copied();
    kept.chain(std::iter::repeat(T::default())).take(len).collect()
}
