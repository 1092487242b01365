//! A fixed number of places for keys' loads.
//!
//! A key leaves as soon as it is filled, and a bucket keeps its keys at its start, so a miss and
//! its fill mostly touch one cache line. Misses that are never filled make way, the oldest first.
//! The table knows when it has lost loads that still mattered.

use arrayvec::ArrayVec;
use memglass_engine::{Deadline, Lines, Now};
use memglass_families::FamilyId;

use super::loads::Loads;
use super::moment::Moment;
use super::paces::Paces;
use crate::recent::fingerprint;

const BUCKETS: usize = 192;
const WAYS: usize = 6;

#[repr(C, align(64))]
struct Bucket {
    /// Until then, a key that is not here may have loads under way.
    unsure_until: Moment,
    keys: ArrayVec<Loads, WAYS>,
}

const _: () = assert!(size_of::<Bucket>() == 3 * 64);

pub struct LoadTable(Box<[Bucket; BUCKETS]>);

impl Default for LoadTable {
    fn default() -> Self {
        let empty = |_| Bucket { unsure_until: Moment::of(Now::START_MS), keys: ArrayVec::new() };
        Self(Box::new(std::array::from_fn(empty)))
    }
}

impl LoadTable {
    pub const BYTES: usize = BUCKETS * size_of::<Bucket>();

    #[inline(always)]
    pub fn line(&self, hash: u64) -> Lines {
        Lines::of(std::slice::from_ref(&self.0[bucket_of(hash)]))
    }

    #[inline(always)]
    pub fn get(&self, hash: u64, now: Now) -> Option<&Loads> {
        let bucket = &self.0[bucket_of(hash)];
        Some(&bucket.keys[bucket.way_of(hash)?]).filter(|loads| loads.are_remembered(now))
    }

    /// If loads may have been lost that were this key's, when they would have ceased to matter.
    pub fn unsure_until(&self, hash: u64, now: Now) -> Option<Deadline> {
        self.0[bucket_of(hash)].unsure_until.ahead(now)
    }

    /// Changes a key's loads, if it has any, and lets them go if they are over.
    #[inline(always)]
    pub fn change<R>(
        &mut self,
        hash: u64,
        now: Now,
        change: impl FnOnce(&mut Loads) -> R,
    ) -> Option<R> {
        let bucket = &mut self.0[bucket_of(hash)];
        let way = bucket.way_of(hash)?;
        let loads = &mut bucket.keys[way];
        let result = loads.are_remembered(now).then(|| change(loads));
        if result.is_none() || loads.are_over(now) {
            bucket.keys.swap_remove(way);
        }
        result
    }

    /// A key's loads, which begin empty if it has none.
    #[inline(always)]
    pub fn open(&mut self, hash: u64, family: FamilyId, paces: &Paces, now: Now) -> &mut Loads {
        let bucket = &mut self.0[bucket_of(hash)];
        let new = Loads::new(fingerprint(hash), family, now);
        let way = match bucket.way_of(hash) {
            Some(way) if bucket.keys[way].are_remembered(now) => return &mut bucket.keys[way],
            Some(way) => way,
            None if bucket.keys.is_full() => bucket.make_way(paces, now),
            None => {
                bucket.keys.push(new);
                bucket.keys.len() - 1
            }
        };
        bucket.keys[way] = new;
        &mut bucket.keys[way]
    }

    pub fn all(&mut self, now: Now) -> impl Iterator<Item = &mut Loads> {
        let all = self.0.iter_mut().flat_map(|bucket| &mut bucket.keys);
        all.filter(move |loads| loads.are_remembered(now))
    }
}

impl Bucket {
    #[inline(always)]
    fn way_of(&self, hash: u64) -> Option<usize> {
        self.keys.iter().position(|loads| loads.key == fingerprint(hash))
    }

    fn make_way(&mut self, paces: &Paces, now: Now) -> usize {
        let way = (0..WAYS).max_by_key(|&way| self.keys[way].idle_ms(now)).unwrap_or(0);
        let lost = &self.keys[way];
        let ms = lost.matter_for_ms(paces.window_ms(lost.family()), now);
        if ms > self.unsure_until.ms_left(now) {
            self.unsure_until = Moment::of(now.ms).plus(ms);
        }
        way
    }
}

#[inline(always)]
fn bucket_of(hash: u64) -> usize {
    (((hash >> 32) * BUCKETS as u64) >> 32) as usize
}
