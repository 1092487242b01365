//! The keys that one connection has lately read.
//!
//! Every read appends to a ring, and only writes search. Misses, single hits and the hits of
//! multi-gets have a ring each, so that a flood of one kind does not push out the others. Fills are
//! tracked by key, so only the last few misses are kept, to tell whose a fill is.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use multiversion::multiversion;

use super::stamp::{Span, Stamp};
use super::{MEMORY_SECONDS, SWEEP_SECONDS};
use memglass_engine::{Item, Lines, Now};
use memglass_journal::set_bits;

/// The places that a ring can always have.
const FIRST_LEN: usize = 8;
/// What all rings of the process may take beyond that.
const SHARED_BYTES: usize = 8 << 20;
/// Longer rings may use only half of it, so that a few connections cannot leave the rest nothing.
const MODEST_LEN: usize = 128;
/// A search compares so many tags without a branch. A ring has at most 32 such groups.
const GROUP: usize = 64;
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
            Self::Nothing => 64,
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

impl Read {
    /// Whether it got this very item.
    pub fn has_got(self, item: Item) -> bool {
        !self.missed && !self.span.contains(Stamp::of(item.header().cas()))
    }
}

#[derive(Default)]
pub struct RecentReads {
    rings: [Ring; Found::ALL.len()],
    /// When the latest read was made.
    latest_seconds: u32,
    next_second_ms: u64,
}

impl RecentReads {
    #[inline(always)]
    pub fn note(&mut self, hash: u64, found: Found, stamp: Stamp, now: Now) {
        if now.ms >= self.next_second_ms {
            self.begin_second(now);
        }
        let entry = Entry { check: hash as u16, seconds: self.latest_seconds as u16, stamp };
        self.rings[found as usize].push(tag(hash), entry, found.limit());
    }

    /// Starts loading where so many reads go and, `for_a_write`, all that a search reads.
    #[inline]
    pub fn prefetch(&self, reads: usize, for_a_write: bool) {
        for Ring { tags, entries, next } in &self.rings {
            let places = *next..tags.len().min(next + reads);
            Lines::of(&entries[places.clone()]).prefetch();
            Lines::of(if for_a_write { tags } else { &tags[places] }).prefetch();
        }
    }

    /// `latest` is the latest stamp of the key's shard.
    #[inline]
    pub fn recall(&self, hash: u64, latest: Stamp, now: Now) -> Option<Read> {
        self.recall_among(&Found::ALL, hash, latest, now)
    }

    /// As `recall`, but passes over any hits that came after the miss.
    pub fn recall_miss(&self, hash: u64, latest: Stamp, now: Now) -> Option<Read> {
        self.recall_among(&[Found::Nothing], hash, latest, now)
    }

    #[inline(always)]
    fn recall_among(&self, kinds: &[Found], hash: u64, latest: Stamp, now: Now) -> Option<Read> {
        if self.are_all_old(now) {
            return None;
        }
        let mut newest: Option<Read> = None;
        for &found in kinds {
            let Some((entry, later_reads)) = self.rings[found as usize].find(hash) else {
                continue;
            };
            let age_seconds = entry.age_seconds(now.seconds() as u16);
            // In a tie the miss is the later: a key can leave without an event, but not arrive.
            if age_seconds <= MEMORY_SECONDS
                && newest.is_none_or(|other| other.span.contains(entry.stamp))
            {
                let span = Span { after: entry.stamp, through: latest };
                newest =
                    Some(Read { missed: found == Found::Nothing, span, age_seconds, later_reads });
            }
        }
        newest
    }

    #[inline]
    pub fn forget(&mut self, hash: u64) {
        self.rings.iter_mut().for_each(|ring| ring.forget(hash));
    }

    #[inline]
    fn are_all_old(&self, now: Now) -> bool {
        now.seconds() > self.latest_seconds + u32::from(MEMORY_SECONDS)
    }

    #[cold]
    fn begin_second(&mut self, now: Now) {
        if self.are_all_old(now) {
            self.rings = Default::default();
        } else if now.seconds() / SWEEP_SECONDS != self.latest_seconds / SWEEP_SECONDS {
            self.rings.iter_mut().for_each(|ring| ring.forget_old(now));
        }
        self.latest_seconds = now.seconds();
        self.next_second_ms = (u64::from(now.seconds()) + 1) * 1000;
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The bits of the key's hash that are under those of its tag.
    check: u16,
    seconds: u16,
    stamp: Stamp,
}

impl Entry {
    fn age_seconds(self, now_seconds: u16) -> u16 {
        now_seconds.wrapping_sub(self.seconds)
    }
}

/// Part of a key's hash. It is never 0.
#[inline(always)]
fn tag(hash: u64) -> u16 {
    ((hash >> 16) as u16).max(1)
}

/// Its length is a power of two, and `FIRST_LEN` at least, unless it is unused.
#[derive(Default)]
struct Ring {
    /// Apart from the entries, so that a search reads little memory. 0 marks an empty place.
    tags: Box<[u16]>,
    entries: Box<[Entry]>,
    /// The oldest place, which is taken next.
    next: usize,
}

impl Ring {
    #[inline(always)]
    fn push(&mut self, tag: u16, entry: Entry, limit: usize) {
        if self.tags.len() < limit && self.tags.get(self.next) != Some(&0) {
            self.grow(entry, limit);
        }
        (self.tags[self.next], self.entries[self.next]) = (tag, entry);
        self.next = (self.next + 1) & (self.tags.len() - 1);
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
    #[inline(always)]
    fn find(&self, hash: u64) -> Option<(Entry, usize)> {
        let mut newest: Option<(Entry, usize)> = None;
        for place in self.places_to_search(hash) {
            let newer = self.next.wrapping_sub(place + 1) & (self.tags.len() - 1);
            if self.holds(place, hash) && newest.is_none_or(|(_, other)| newer < other) {
                newest = Some((self.entries[place], newer));
            }
        }
        newest
    }

    #[inline]
    fn forget(&mut self, hash: u64) {
        for place in self.places_to_search(hash) {
            if self.holds(place, hash) {
                self.tags[place] = 0;
            }
        }
    }

    fn forget_old(&mut self, now: Now) {
        for (tag, entry) in self.tags.iter_mut().zip(&self.entries) {
            if entry.age_seconds(now.seconds() as u16) > MEMORY_SECONDS {
                *tag = 0;
            }
        }
    }

    /// The places of the groups in which the key's tag stands.
    #[inline(always)]
    fn places_to_search(&self, hash: u64) -> impl Iterator<Item = usize> + use<> {
        let groups = if self.tags.is_empty() { 0 } else { tagged_groups(&self.tags, tag(hash)) };
        set_bits(groups).flat_map(|group| group * GROUP..(group + 1) * GROUP)
    }

    #[inline]
    fn holds(&self, place: usize, hash: u64) -> bool {
        self.tags.get(place) == Some(&tag(hash)) && self.entries[place].check == hash as u16
    }
}

/// A bit for each group that has the tag. The compiler makes vector instructions of it.
#[multiversion(targets("x86_64+avx2"))]
fn tagged_groups(tags: &[u16], tag: u16) -> u32 {
    let (groups, short) = tags.as_chunks::<GROUP>();
    let mut bits = 0;
    for group in groups.iter().rev() {
        bits = bits << 1 | u32::from(group.iter().fold(false, |any, &it| any | (it == tag)));
    }
    bits | u32::from(short.contains(&tag))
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

#[cfg(test)]
mod tests {
    use memglass_journal::Journal;

    use super::*;

    #[test]
    fn a_ring_finds_the_newest_of_its_last_entries_at_every_length() {
        let (mut random, limit) = (fastrand::Rng::with_seed(1), Found::OneOfMany.limit());
        // Few tags, so that most matches of a tag are another key's.
        let keys: Vec<u64> = (0..1500).map(|n| random.u64(..40) << 16 | (n + 1)).collect();
        let (mut ring, mut newest_first) = (Ring::default(), std::collections::VecDeque::new());
        for step in 0..5000 {
            let (pushed, asked) = (keys[random.usize(..1500)], keys[random.usize(..1500)]);
            let stamp = Stamp::of(step * Journal::MAX_SHARDS as u64);
            ring.push(tag(pushed), Entry { check: pushed as u16, stamp, seconds: 0 }, limit);
            newest_first.push_front(pushed);
            newest_first.truncate(limit);
            for key in [pushed, asked] {
                let expected = newest_first.iter().position(|&it| it == key);
                assert_eq!(ring.find(key).map(|(_, newer)| newer), expected);
            }
            if step > 2000 && step % 10 == 0 {
                ring.forget(asked);
                newest_first.iter_mut().filter(|it| **it == asked).for_each(|it| *it = 0);
            }
        }
    }
}
