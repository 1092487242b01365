//! What all shards have learned together.
//!
//! Ranks are read without a lock. Learning takes one, but a shard that finds it taken goes on
//! without, and each visit does a small, bounded part of the work.

use std::sync::atomic::{AtomicI16, AtomicU16, Ordering::Relaxed};

use memglass_families::FamilyId;
use memglass_sync::Mutex;
use slab::Slab;

use super::cohort::{AGE_BUCKETS, Age, Cohort, OCTAVE, Rank};
use super::learner::{CENSUS_DECAY, Lifetimes};

/// The most cohorts that are followed. Any others are ranked by the prior alone.
const MAX_ROWS: usize = 1024;
/// The most cohorts whose worth is worked out again for one census.
const FITS_PER_CENSUS: usize = 24;
/// A cohort's worth is good for this many censuses.
const CENSUSES_PER_FIT: u64 = 4;
/// Within a bucket, worth falls by no more than this. Where it falls further, the hits come all at
/// once, as in a loop, and an item must not rank lowest just before its own.
const MAX_FALL: Rank = OCTAVE;

/// The end of an item's idle spell.
#[derive(Clone, Copy)]
pub struct Spell {
    pub cohort: Cohort,
    pub bucket: u8,
    pub hit: bool,
    /// How many spells it stands for.
    pub weight: u8,
}

/// A sampled item, and what it stands for in the whole store.
pub struct Resident {
    pub cohort: Cohort,
    pub bucket: usize,
    pub items: f32,
    pub share_of_memory: f32,
}

pub struct Model {
    /// For each cohort, its row in `worth`. The first rows hold the priors, by use count.
    rows: Box<[AtomicU16]>,
    worth: Box<[[AtomicI16; AGE_BUCKETS]]>,
    evidence: Mutex<Evidence>,
}

#[derive(Default)]
struct Evidence {
    /// By row, less the rows of the priors.
    cohorts: Slab<Followed>,
    next_in_turn: usize,
    half_lives: f64,
    censuses: u64,
    census_weight: f32,
}

struct Followed {
    cohort: Cohort,
    lifetimes: Lifetimes,
    /// The number of the census from which it is due to be fitted again.
    due: u64,
}

impl Model {
    pub fn new() -> Self {
        Self::following(MAX_ROWS - Cohort::USE_COUNTS)
    }

    /// One that follows so many cohorts at most.
    pub fn following(cohorts: usize) -> Self {
        let model = Self {
            rows: (0..Cohort::COUNT).map(|n| ((n % Cohort::USE_COUNTS) as u16).into()).collect(),
            worth: (0..Cohort::USE_COUNTS + cohorts)
                .map(|_| std::array::from_fn(|_| 0.into()))
                .collect(),
            evidence: Mutex::default(),
        };
        (0..Cohort::USE_COUNTS)
            .for_each(|uses| model.publish(uses, Lifetimes::new(0.0, 0).worth(uses, 1.0)));
        model
    }

    /// The logarithm of the hits for each tick that an item of this cohort and age can expect.
    #[inline]
    pub fn worth(&self, cohort: Cohort, age: Age) -> Rank {
        let row = &self.worth[usize::from(self.rows[cohort.index()].load(Relaxed))];
        let at = |bucket: usize| Rank::from(row[bucket].load(Relaxed));
        let (start, end) = (at(age.bucket()), at(age.bucket() + 1));
        age.interpolate(start, end.max(start - MAX_FALL))
    }

    /// Counts spells that have ended, while the counts fade by `half_lives`. False if it is busy.
    pub fn learn(&self, spells: &[Spell], half_lives: f64) -> bool {
        let Some(mut evidence) = self.evidence.try_lock() else { return false };
        evidence.half_lives += half_lives;
        for spell in spells {
            if let Some(slot) = self.follow(&mut evidence, spell.cohort) {
                let Lifetimes { hits, cut_short, .. } = &mut evidence.cohorts[slot].lifetimes;
                (if spell.hit { hits } else { cut_short })[usize::from(spell.bucket)] +=
                    f32::from(spell.weight);
            }
        }
        // So that cohorts too small to be sampled are fitted too, and those that died out go.
        evidence.next_in_turn = (evidence.next_in_turn + 1) % evidence.cohorts.capacity().max(1);
        let slot = evidence.next_in_turn;
        if evidence.cohorts.contains(slot) {
            self.fit(&mut evidence, slot);
        }
        true
    }

    /// Counts the spells that are still open, and fits the cohorts that they belong to.
    pub fn take_census(&self, residents: impl Iterator<Item = Resident> + Clone) {
        let Some(mut evidence) = self.evidence.try_lock() else { return };
        evidence.censuses += 1;
        evidence.census_weight = evidence.census_weight * CENSUS_DECAY + 1.0;
        let censuses = evidence.censuses;
        for resident in residents.clone() {
            if let Some(slot) = self.follow(&mut evidence, resident.cohort) {
                let lifetimes = &mut evidence.cohorts[slot].lifetimes;
                lifetimes.fade_census(censuses);
                lifetimes.open[resident.bucket] += resident.items;
                lifetimes.share += resident.share_of_memory;
            }
        }
        let mut fits_left = FITS_PER_CENSUS;
        for slot in residents.filter_map(|resident| self.slot_of(resident.cohort)) {
            if fits_left > 0 && evidence.cohorts[slot].due <= censuses {
                evidence.cohorts[slot].due = censuses + CENSUSES_PER_FIT;
                self.fit(&mut evidence, slot);
                fits_left -= 1;
            }
        }
    }

    /// Forgets a family, whose id is about to stand for other keys.
    pub fn forget(&self, family: FamilyId) {
        self.evidence.lock().cohorts.retain(|_, followed| {
            let keep = followed.cohort.family() != family;
            if !keep {
                self.fall_back_on_prior(followed.cohort);
            }
            keep
        });
    }

    fn slot_of(&self, cohort: Cohort) -> Option<usize> {
        usize::from(self.rows[cohort.index()].load(Relaxed)).checked_sub(Cohort::USE_COUNTS)
    }

    #[inline]
    fn follow(&self, evidence: &mut Evidence, cohort: Cohort) -> Option<usize> {
        self.slot_of(cohort).or_else(|| self.start_following(evidence, cohort))
    }

    #[cold]
    fn start_following(&self, evidence: &mut Evidence, cohort: Cohort) -> Option<usize> {
        let row = Some(evidence.cohorts.vacant_key() + Cohort::USE_COUNTS)
            .filter(|&row| row < self.worth.len())?;
        let lifetimes = Lifetimes::new(evidence.half_lives, evidence.censuses);
        self.publish(row, lifetimes.worth(cohort.uses(), 1.0));
        self.rows[cohort.index()].store(row as u16, Relaxed);
        Some(evidence.cohorts.insert(Followed { cohort, lifetimes, due: 0 }))
    }

    fn fit(&self, evidence: &mut Evidence, slot: usize) {
        let Followed { cohort, lifetimes, .. } = &mut evidence.cohorts[slot];
        lifetimes.fade(evidence.half_lives);
        lifetimes.fade_census(evidence.censuses);
        if lifetimes.is_faded_away() {
            self.fall_back_on_prior(evidence.cohorts.remove(slot).cohort);
        } else {
            let worth = lifetimes.worth(cohort.uses(), evidence.census_weight.max(1.0));
            self.publish(slot + Cohort::USE_COUNTS, worth);
        }
    }

    fn fall_back_on_prior(&self, cohort: Cohort) {
        self.rows[cohort.index()].store(cohort.uses() as u16, Relaxed);
    }

    fn publish(&self, row: usize, worth: [Rank; AGE_BUCKETS]) {
        self.worth[row].iter().zip(worth).for_each(|(cell, rank)| cell.store(rank as i16, Relaxed));
    }
}
