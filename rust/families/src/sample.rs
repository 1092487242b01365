//! Recent keys, each kept once, with room for every family so that a flood hides no other.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::ids::FamilyId;
use crate::shape::is_separator;

/// Room for the keys that no family explains.
const UNEXPLAINED: usize = 2048;
/// Room that the families share, and the least and most that one gets.
const SHARED: usize = 4096;
const EACH: (usize, usize) = (64, 384);
/// With this many keys in a full stratum, a namespace makes room from its own.
const FAIR_SHARE: usize = 128;
/// A key is forgotten when this many others have been seen since.
const LIFETIME: u64 = 200_000;
/// A key that was seen this often deserves a family even if it is alone.
pub const HOT: u32 = 32;

pub struct Entry {
    pub key: Box<[u8]>,
    pub sightings: u32,
    hash: u64,
    /// A hash of the key's first name.
    namespace: u64,
    last_seen: u64,
}

pub struct Sample {
    /// The keys of each family, by its id.
    strata: Vec<Vec<Entry>>,
    room_each: usize,
    /// Keys seen, with repeats. It stands in for time.
    seen: u64,
    random: fastrand::Rng,
}

impl Sample {
    pub fn new() -> Self {
        let random = fastrand::Rng::with_seed(0);
        Self { strata: empty_strata(), room_each: EACH.1, seen: 0, random }
    }

    pub fn seen(&self) -> u64 {
        self.seen
    }

    pub fn len(&self) -> usize {
        self.strata.iter().map(Vec::len).sum()
    }

    pub fn len_of(&self, family: FamilyId) -> usize {
        self.strata[family.index()].len()
    }

    pub fn entries(&self) -> impl Iterator<Item = (FamilyId, &Entry)> {
        let strata = self.strata.iter().enumerate();
        strata.flat_map(|(at, all)| all.iter().map(move |entry| (FamilyId::from_index(at), entry)))
    }

    /// Returns whether there is something to learn from: the key is new, or has just become hot.
    pub fn add(&mut self, key: &[u8], family: FamilyId) -> bool {
        self.seen += 1;
        let hash = hash_of(key);
        if let Some(entry) = self.strata[family.index()].iter_mut().find(|it| it.hash == hash) {
            entry.last_seen = self.seen;
            entry.sightings = entry.sightings.saturating_add(1);
            return entry.sightings == HOT;
        }
        let (namespace, last_seen) = (hash_of(first_name(key)), self.seen);
        self.place(Entry { key: key.into(), sightings: 1, hash, namespace, last_seen }, family);
        true
    }

    pub fn forget_old(&mut self) {
        for stratum in &mut self.strata {
            stratum.retain(|entry| self.seen - entry.last_seen < LIFETIME);
        }
    }

    /// Moves each key to the family that `classify` gives it, of `families`, or else drops it.
    pub fn regroup(&mut self, families: usize, classify: impl Fn(&[u8]) -> Option<FamilyId>) {
        self.room_each = (SHARED / families.max(1)).clamp(EACH.0, EACH.1);
        for entry in std::mem::replace(&mut self.strata, empty_strata()).into_iter().flatten() {
            if let Some(family) = classify(&entry.key) {
                self.place(entry, family);
            }
        }
    }

    fn place(&mut self, entry: Entry, family: FamilyId) {
        let room = if family == FamilyId::OTHER { UNEXPLAINED } else { self.room_each };
        let stratum = &mut self.strata[family.index()];
        if stratum.len() < room {
            return stratum.push(entry);
        }
        let start = self.random.usize(..room);
        let mut kin =
            (start..room).chain(0..start).filter(|&at| stratum[at].namespace == entry.namespace);
        let victim = kin.nth(FAIR_SHARE).unwrap_or(start);
        stratum[victim] = entry;
    }
}

fn empty_strata() -> Vec<Vec<Entry>> {
    std::iter::repeat_with(Vec::new).take(FamilyId::COUNT).collect()
}

fn hash_of(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes)
}

fn first_name(key: &[u8]) -> &[u8] {
    let mut names = key.split(|&byte| is_separator(byte) || byte.is_ascii_digit());
    names.find(|name| !name.is_empty()).unwrap_or_default()
}
