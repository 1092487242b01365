//! What all shards have learned together.
//!
//! Ranks are read without a lock. Learning takes one, but a shard that finds it taken goes on
//! without, and each visit does a small, bounded part of the work.

use std::sync::Arc;
use std::sync::atomic::{AtomicI16, AtomicU16, Ordering::Relaxed};

use memglass_families::FamilyId;
use memglass_sync::Mutex;
use serde::Deserialize;
use slab::Slab;

use crate::cohort::{AGE_BUCKETS, Age, Cohort, OCTAVE, Profile, Rank};
use crate::lifetimes::{Lifetimes, SURVEY_DECAY};
use crate::weights::Weights;

/// The most cohorts whose worth is worked out again for one survey.
const FITS_PER_SURVEY: usize = 24;
/// A cohort's worth is good for this many surveys.
const SURVEYS_PER_FIT: u64 = 4;
/// Within a bucket, worth falls by no more than this. Where it falls further, the hits come all at
/// once, as in a loop, and an item must not rank lowest just before its own.
const MAX_FALL: Rank = OCTAVE;

/// The order in which items are evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Eviction {
    /// By expected hits for each byte, learned from the traffic.
    Learned,
    /// The least recently used first.
    Lru,
}

/// One that has ended.
#[derive(Clone, Copy)]
pub struct Lifetime {
    pub cohort: Cohort,
    pub bucket: u8,
    pub hit: bool,
    /// How many lifetimes it stands for.
    pub weight: u8,
}

/// A sampled item, and what it stands for in the whole store.
pub struct OpenLifetime {
    pub cohort: Cohort,
    pub bucket: usize,
    pub items: f32,
    pub share_of_memory: f32,
}

pub struct Model {
    /// For each cohort, its row in `worth`. The first rows hold the priors, by use count.
    rows: Box<[AtomicU16]>,
    worth: Box<[[AtomicI16; AGE_BUCKETS]]>,
    weights: Arc<Weights>,
    evidence: Mutex<Evidence>,
}

#[derive(Default)]
struct Evidence {
    /// By row, less the rows of the priors.
    cohorts: Slab<Followed>,
    next_in_turn: usize,
    half_lives: f64,
    surveys: u64,
    survey_weight: f32,
}

struct Followed {
    cohort: Cohort,
    lifetimes: Lifetimes,
    /// The number of the survey from which it is due to be fitted again.
    due: u64,
}

impl Model {
    /// One that follows so many cohorts at most, and ranks any others by the prior alone. LRU has none.
    pub fn for_order(order: Eviction, cohorts: usize, weights: &Arc<Weights>) -> Option<Arc<Self>> {
        (order == Eviction::Learned).then(|| Arc::new(Self::following(cohorts, weights.clone())))
    }

    fn following(cohorts: usize, weights: Arc<Weights>) -> Self {
        assert!(cohorts + Cohort::USE_COUNTS <= u16::MAX.into(), "rows are numbered in 16 bits");
        let model = Self {
            rows: (0..Cohort::COUNT).map(|n| ((n % Cohort::USE_COUNTS) as u16).into()).collect(),
            worth: (0..Cohort::USE_COUNTS + cohorts)
                .map(|_| std::array::from_fn(|_| 0.into()))
                .collect(),
            weights,
            evidence: Mutex::default(),
        };
        (0..Cohort::USE_COUNTS)
            .for_each(|uses| model.publish(uses, Lifetimes::new(0.0, 0).worth(uses, 1.0)));
        model
    }

    /// The logarithm of the hits for each tick that an item of this age can expect, times their weight.
    #[inline(always)]
    pub(crate) fn worth(&self, item: &Profile, age: Age) -> Rank {
        let row = &self.worth[usize::from(self.rows[Cohort::of(item).index()].load(Relaxed))];
        let at = |bucket: usize| Rank::from(row[bucket].load(Relaxed));
        let (start, end) = (at(age.bucket()), at(age.bucket() + 1));
        age.interpolate(start, end.max(start - MAX_FALL)) + self.weights.of(item.family)
    }

    /// Counts lifetimes that have ended, while the counts fade by `half_lives`. False if it is busy.
    pub(crate) fn learn(&self, lifetimes: &[Lifetime], half_lives: f64) -> bool {
        let Some(mut evidence) = self.evidence.try_lock() else { return false };
        evidence.half_lives += half_lives;
        for lifetime in lifetimes {
            if let Some(slot) = self.follow(&mut evidence, lifetime.cohort) {
                let Lifetime { bucket, hit, weight, .. } = *lifetime;
                evidence.cohorts[slot].lifetimes.count_ended(bucket.into(), hit, weight.into());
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

    /// Counts the lifetimes that are still open, and fits the cohorts that they belong to.
    pub(crate) fn survey(&self, sample: impl Iterator<Item = OpenLifetime> + Clone) {
        let Some(mut evidence) = self.evidence.try_lock() else { return };
        evidence.surveys += 1;
        evidence.survey_weight = evidence.survey_weight * SURVEY_DECAY + 1.0;
        let surveys = evidence.surveys;
        for open in sample.clone() {
            if let Some(slot) = self.follow(&mut evidence, open.cohort) {
                let lifetimes = &mut evidence.cohorts[slot].lifetimes;
                lifetimes.fade_survey(surveys);
                lifetimes.count_open(open.bucket, open.items, open.share_of_memory);
            }
        }
        let mut fits_left = FITS_PER_SURVEY;
        for slot in sample.filter_map(|open| self.slot_of(open.cohort)) {
            if fits_left > 0 && evidence.cohorts[slot].due <= surveys {
                evidence.cohorts[slot].due = surveys + SURVEYS_PER_FIT;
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
        let lifetimes = Lifetimes::new(evidence.half_lives, evidence.surveys);
        self.publish(row, lifetimes.worth(cohort.uses(), 1.0));
        self.rows[cohort.index()].store(row as u16, Relaxed);
        Some(evidence.cohorts.insert(Followed { cohort, lifetimes, due: 0 }))
    }

    fn fit(&self, evidence: &mut Evidence, slot: usize) {
        let Followed { cohort, lifetimes, .. } = &mut evidence.cohorts[slot];
        lifetimes.fade(evidence.half_lives);
        lifetimes.fade_survey(evidence.surveys);
        if lifetimes.is_faded_away() {
            self.fall_back_on_prior(evidence.cohorts.remove(slot).cohort);
        } else {
            let worth = lifetimes.worth(cohort.uses(), evidence.survey_weight.max(1.0));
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
