//! Learning families, examining them, simulating other sizes and compressing, a little at a time.
//!
//! What these jobs find is published, so that a report only has to read it.

use std::sync::{Arc, MutexGuard};

use memglass_engine::{Compressor, LibraryStats, Now, Pool, Table, Tables};
use memglass_eviction::{Model, Weights};
use memglass_families::Learner;
use memglass_journal::Finding;
use memglass_sight::{
    CacheContents, Checkup, FamilyFinding, FamilyStats, Fullness, Growth, Loading, Simulator,
    SizeCurve,
};
use memglass_sync::{Mutex, YieldingMutex};

use super::costs::cost_of;
use super::fuse::{Failures, Fuse};
use super::labelling::Labelling;
use crate::families::family_stats;
use crate::shards::Shards;

/// Catching up relabels about so many items, so that in a small cache no report is behind.
const ITEMS_TO_CATCH_UP: usize = 32 << 10;
const MS_BETWEEN_CHECKUPS: u64 = 500;

/// What the jobs have found.
#[derive(Clone)]
pub struct Published {
    pub family_findings: Vec<FamilyFinding>,
    /// How often each of those has begun to hold.
    pub onsets: [u64; Finding::ALL.len()],
    pub fullness: Fullness,
    pub library: LibraryStats,
    /// Values that compressing was tried on.
    pub compressions: u64,
}

struct Jobs {
    simulator: (Fuse, Simulator),
    checkup: (Fuse, Checkup),
    growth: Growth,
    weights: Arc<Weights>,
    checkup_due_ms: u64,
}

pub struct Optimizer {
    /// Apart from the others, since a reload needs it.
    labelling: YieldingMutex<Labelling>,
    jobs: YieldingMutex<Jobs>,
    /// Apart too, since several threads may run it.
    compressor: (Fuse, Compressor),
    published: Mutex<Published>,
    failures: Failures,
}

impl Optimizer {
    pub fn new(
        learner: Learner,
        model: Option<Arc<Model>>,
        weights: Arc<Weights>,
        simulator: Simulator,
        now: Now,
    ) -> Self {
        let failures = Failures::default();
        let fuse = |work| Fuse::new(work, &failures);
        let jobs = Jobs {
            simulator: (fuse("the size estimate"), simulator),
            checkup: (fuse("the search for wasteful families"), Checkup::default()),
            growth: Growth::new(now),
            weights,
            checkup_due_ms: 0,
        };
        let (family_findings, onsets, library, compressions) = Default::default();
        Self {
            labelling: YieldingMutex::new(Labelling::new(
                learner,
                fuse("learning families"),
                model,
            )),
            jobs: YieldingMutex::new(jobs),
            compressor: (fuse("compression"), Compressor::default()),
            published: Published {
                family_findings,
                onsets,
                fullness: Fullness::Filling,
                library,
                compressions,
            }
            .into(),
            failures,
        }
    }

    pub fn labelling(&self) -> MutexGuard<'_, Labelling> {
        self.labelling.lock()
    }

    pub fn published(&self) -> MutexGuard<'_, Published> {
        self.published.lock()
    }

    pub fn take_failure(&self) -> Option<String> {
        self.failures.lock().pop()
    }

    /// Does a little of what is due, compression aside. False if no more is.
    pub fn step(&self, shards: &Shards, now: Now) -> bool {
        let mut jobs = self.jobs.lock_after_waiters();
        if jobs.simulator.1.is_due(now) {
            jobs.simulate(shards, now);
        }
        if now.ms >= jobs.checkup_due_ms {
            self.examine(&mut jobs, shards, now);
        }
        drop(jobs);
        self.labelling.lock_after_waiters().step(shards, now)
    }

    /// Brings all that reports read up to date, whether or not it is due.
    pub fn catch_up(&self, shards: &Shards, now: Now) {
        self.labelling().catch_up(shards, ITEMS_TO_CATCH_UP);
        let mut jobs = self.jobs.lock();
        jobs.simulate(shards, now);
        self.examine(&mut jobs, shards, now);
    }

    /// Compresses the cold values of one page. False if there was no work.
    pub fn compress(&self, shards: &Shards, now: Now) -> bool {
        let (retired, tables) = (self.labelling().take_retired(), &ShardsAt { shards, now });
        let (fuse, compressor) = &self.compressor;
        let step = || {
            retired.into_iter().for_each(|family| compressor.forget(family, tables));
            (compressor.step(tables), compressor.stats())
        };
        let Some((tried, library)) = fuse.run(step) else { return false };
        let mut published = self.published();
        published.library = library;
        tried.inspect(|&values| published.compressions += values as u64).is_some()
    }

    pub fn loading(&self) -> Loading {
        self.jobs.lock().checkup.1.loading()
    }

    pub fn size_curve(&self, memory_bytes: usize) -> Option<SizeCurve> {
        let (fuse, simulator) = &mut self.jobs.lock().simulator;
        fuse.run(|| simulator.curve(memory_bytes))
    }

    /// Forgets all counts and findings, the shards' too.
    pub fn reset_stats(&self, shards: &Shards, now: Now) {
        let mut jobs = self.jobs.lock();
        jobs.simulate(shards, now);
        let (fuse, simulator) = &mut jobs.simulator;
        fuse.run(|| simulator.reset());
        jobs.checkup.1 = Checkup::default();
        shards.for_each(now, |shard| shard.reset_stats());
        let published = &mut *self.published();
        (published.family_findings, published.onsets, published.compressions) = Default::default();
    }

    fn weigh(&self, families: &[FamilyStats], weights: &Weights) {
        let stateful = self.labelling().stateful_families();
        let cost =
            |it: &FamilyStats| Some((it.id, cost_of(&it.counters, stateful.contains(&it.id))?));
        weights.update(&families.iter().filter_map(cost).collect::<Vec<_>>());
    }

    fn examine(&self, jobs: &mut Jobs, shards: &Shards, now: Now) {
        jobs.checkup_due_ms = now.ms + MS_BETWEEN_CHECKUPS;
        let (families, mut bytes, mut turned_away) = (family_stats(shards, now), 0, 0);
        shards.lock(0).sight().update_paces(&families);
        for shard in shards.each() {
            bytes += shard.table().inventory().plain_bytes();
            turned_away += shard.counters().turned_away();
        }
        let fullness = jobs.growth.observe(bytes, turned_away, shards.pool().is_nearly_full(), now);
        self.weigh(&families, &jobs.weights);
        let (expected, memory_bytes) =
            (shards.lock(0).sight().expected(), shards.coordinator().memory_bytes());
        let (fuse, checkup) = &mut jobs.checkup;
        let found = fuse.run(|| checkup.examine(families, memory_bytes, fullness, &expected, now));
        let mut published = self.published();
        published.family_findings = found.unwrap_or_default();
        (published.onsets, published.fullness) = (checkup.onsets(), fullness);
    }
}

impl Jobs {
    fn simulate(&mut self, shards: &Shards, now: Now) {
        let mut contents = CacheContents::of(shards.pool());
        shards.each().for_each(|mut shard| shard.describe(&mut contents));
        let (fuse, simulator) = &mut self.simulator;
        fuse.run(|| simulator.catch_up(now, contents));
    }
}

/// The shards as the compressor sees them.
struct ShardsAt<'a> {
    shards: &'a Shards,
    now: Now,
}

impl Tables for ShardsAt<'_> {
    fn count(&self) -> usize {
        self.shards.len()
    }

    fn now(&self) -> Now {
        self.now
    }

    fn pool(&self) -> &Arc<Pool> {
        self.shards.pool()
    }

    fn epoch(&self) -> u64 {
        self.shards.coordinator().epoch()
    }

    fn flush_count(&self) -> u64 {
        self.shards.flushes().count()
    }

    fn with<R>(&self, number: usize, work: impl FnOnce(&mut Table) -> R) -> R {
        self.shards.operate_on(number, self.now, |shard| work(shard.table_mut()))
    }
}
