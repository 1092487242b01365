//! Why and when keys left, in 8 bytes each. It outlasts the history, and steers eviction.
//!
//! ```text
//! | fingerprint: 26 | reason: 2 | uses: 3 | era: 7 | seconds: 26 |
//! ```
//!
//! A lookup compares 8 fingerprints, so it takes another key's entry once in 8 million.

use crate::memory::Lines;
use crate::time::Now;
use memglass_eviction::EPOCHS_PER_TURNOVER;
use memglass_journal::Reason;

const WAYS: usize = 8;
const BUCKET_BYTES: usize = WAYS * size_of::<Entry>();
const SECONDS_BITS: u32 = 26;
const ERA_BITS: u32 = 7;
const USES_SHIFT: u32 = SECONDS_BITS + ERA_BITS;
const REASON_SHIFT: u32 = USES_SHIFT + 3;
const FINGERPRINT_SHIFT: u32 = REASON_SHIFT + 2;
/// An entry says in which era of this many of eviction's epochs its key left.
const EPOCHS_PER_ERA: u64 = 8;

// Two bits hold every other reason.
const _: () = assert!(Reason::Unknown as usize == 4);

/// 0 is empty.
type Entry = u64;

fn fingerprint(hash: u64) -> u64 {
    (hash >> 8 << FINGERPRINT_SHIFT >> FINGERPRINT_SHIFT).max(1)
}

fn reason_of(entry: Entry) -> Reason {
    Reason::ALL[(entry >> REASON_SHIFT) as usize % 4]
}

/// An entry keeps only the low bits of its time, which `near_seconds` completes.
fn seconds_of(entry: Entry, near_seconds: u64) -> u64 {
    // A worker's clock can be a little behind another's, and an expiry dated before its neighbours.
    let latest = near_seconds + (1 << (SECONDS_BITS - 4));
    latest.saturating_sub(latest.wrapping_sub(entry) % (1 << SECONDS_BITS))
}

pub struct Departures {
    /// Buckets from `start` on, each newest first. Plain integers, so that they come from the
    /// system as untouched zero pages.
    entries: Vec<Entry>,
    /// Where the first cache line begins.
    start: usize,
    buckets: usize,
    complete_since_ms: u64,
}

impl Departures {
    /// Rounds down to a size that can be halved many times.
    pub fn round_bytes(bytes: usize) -> usize {
        let spare_bits = bytes.max(BUCKET_BYTES << 3).ilog2() - 3;
        (bytes >> spare_bits << spare_bits).max(BUCKET_BYTES)
    }

    pub(super) fn new(bytes: usize, now: Now) -> Self {
        let buckets = bytes / BUCKET_BYTES;
        let entries = vec![0; (buckets + 1) * WAYS];
        let start = entries.as_ptr().align_offset(BUCKET_BYTES) % WAYS;
        Self { entries, start, buckets, complete_since_ms: now.ms }
    }

    /// Every departure after this time is known.
    pub fn complete_since_ms(&self) -> u64 {
        self.complete_since_ms
    }

    #[inline(always)]
    pub(super) fn line(&self, hash: u64) -> Lines {
        Lines::at(self.bucket(hash))
    }

    /// Why the key left, and when, to the second.
    pub fn get(&self, hash: u64, now: Now) -> Option<(Reason, u64)> {
        let entry = self.bucket(hash)[self.way(hash)?];
        Some((reason_of(entry), seconds_of(entry, now.seconds().into()) * 1000))
    }

    /// Why the key is absent.
    pub fn reason(&self, hash: u64) -> Reason {
        self.way(hash).map_or(Reason::Unknown, |way| reason_of(self.bucket(hash)[way]))
    }

    /// Notes a new departure of a key that may have left before.
    pub(super) fn replace(&mut self, hash: u64, reason: Reason, at_ms: u64) {
        self.take(hash, 0);
        self.insert(hash, reason, 0, 0, at_ms);
    }

    /// Forgets a key that is back. Returns its use count, if it left within one turnover of memory.
    #[inline(always)]
    pub(super) fn take(&mut self, hash: u64, epoch: u64) -> Option<u8> {
        let way = self.way(hash)?;
        let bucket = self.bucket_mut(hash);
        let entry = bucket[way];
        bucket.copy_within(way + 1.., way);
        bucket[WAYS - 1] = 0;
        let eras = (epoch / EPOCHS_PER_ERA).wrapping_sub(entry >> SECONDS_BITS) % (1 << ERA_BITS);
        (eras * EPOCHS_PER_ERA <= EPOCHS_PER_TURNOVER).then_some((entry >> USES_SHIFT) as u8 % 8)
    }

    pub(super) fn insert(&mut self, hash: u64, reason: Reason, uses: u8, epoch: u64, at_ms: u64) {
        let entry = fingerprint(hash) << FINGERPRINT_SHIFT
            | (reason as u64) << REASON_SHIFT
            | u64::from(uses) << USES_SHIFT
            | (epoch / EPOCHS_PER_ERA % (1 << ERA_BITS)) << SECONDS_BITS
            | (at_ms / 1000 % (1 << SECONDS_BITS));
        let bucket = self.bucket_mut(hash);
        let dropped = bucket[WAYS - 1];
        bucket.copy_within(..WAYS - 1, 1);
        bucket[0] = entry;
        self.forget(dropped, at_ms / 1000);
    }

    /// Halves the table until it fits, keeping the newest entries. Returns its size.
    pub(super) fn shrink(&mut self, bytes: usize, now: Now) -> usize {
        let seconds = now.seconds().into();
        while self.buckets * BUCKET_BYTES > bytes && self.buckets.is_multiple_of(2) {
            let mut half = Self::new(self.buckets / 2 * BUCKET_BYTES, now);
            half.complete_since_ms = self.complete_since_ms;
            for (n, pair) in self.entries[self.start..].chunks_exact_mut(2 * WAYS).enumerate() {
                pair.sort_by_key(|&entry| (entry == 0, !seconds_of(entry, seconds)));
                half.entries[half.start + n * WAYS..][..WAYS].copy_from_slice(&pair[..WAYS]);
                half.forget(pair[WAYS], seconds);
            }
            *self = half;
        }
        self.buckets * BUCKET_BYTES
    }

    fn forget(&mut self, entry: Entry, near_seconds: u64) {
        if entry != 0 {
            let until_ms = (seconds_of(entry, near_seconds) + 1) * 1000;
            self.complete_since_ms = self.complete_since_ms.max(until_ms);
        }
    }

    #[inline(always)]
    fn way(&self, hash: u64) -> Option<usize> {
        self.bucket(hash).iter().position(|entry| entry >> FINGERPRINT_SHIFT == fingerprint(hash))
    }

    /// By the hash's top bits, which the fingerprint does not use.
    fn offset(&self, hash: u64) -> usize {
        self.start + ((u128::from(hash) * self.buckets as u128) >> 64) as usize * WAYS
    }

    #[inline(always)]
    fn bucket(&self, hash: u64) -> &[Entry; WAYS] {
        self.entries[self.offset(hash)..].first_chunk().expect("a whole bucket")
    }

    fn bucket_mut(&mut self, hash: u64) -> &mut [Entry; WAYS] {
        let offset = self.offset(hash);
        self.entries[offset..].first_chunk_mut().expect("a whole bucket")
    }
}
