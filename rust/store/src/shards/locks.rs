//! Entering and leaving a shard.

use std::sync::{Arc, MutexGuard};

use memglass_engine::{Key, Now, Pool};
use memglass_eviction::Coordinator;
use memglass_sync::{Signal, YieldingMutex};

use super::flushes::Flushes;
use crate::shard::Shard;

/// Keeps each lock on cache lines of its own.
#[repr(align(128))]
struct Lock(YieldingMutex<Shard>);

pub type AllShards<'a> = Vec<MutexGuard<'a, Shard>>;

/// The pages that a write has taken, and must free elsewhere if the pool had none to spare.
#[must_use]
pub struct Overdraft(pub(super) isize);

pub struct Shards {
    locks: Box<[Lock]>,
    coordinator: Arc<Coordinator>,
    pool: Arc<Pool>,
    signal: Arc<Signal>,
    flushes: Flushes,
    shortage: Signal,
}

impl Shards {
    pub fn new(
        shards: Vec<Shard>,
        pool: Arc<Pool>,
        coordinator: Arc<Coordinator>,
        signal: Arc<Signal>,
    ) -> Self {
        assert!(shards.len().is_power_of_two(), "a key's shard is the low bits of its hash");
        let locks = shards.into_iter().map(|shard| Lock(YieldingMutex::new(shard))).collect();
        let (flushes, shortage) = Default::default();
        Self { locks, coordinator, pool, signal, flushes, shortage }
    }

    pub fn len(&self) -> usize {
        self.locks.len()
    }

    #[inline]
    pub fn number_of(&self, key: &Key) -> usize {
        key.hash() as usize & (self.len() - 1)
    }

    #[inline]
    pub fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    pub fn coordinator(&self) -> &Coordinator {
        &self.coordinator
    }

    /// It wakes the thread that does the background work.
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    /// It wakes the thread that moves values to flash.
    pub fn shortage(&self) -> &Signal {
        &self.shortage
    }

    pub fn flushes(&self) -> &Flushes {
        &self.flushes
    }

    /// For work that neither reads items nor changes them.
    #[inline(always)]
    pub fn lock(&self, number: usize) -> MutexGuard<'_, Shard> {
        self.locks[number].0.lock()
    }

    #[inline(always)]
    pub fn try_lock(&self, number: usize) -> Option<MutexGuard<'_, Shard>> {
        self.locks[number].0.try_lock()
    }

    /// For work that may lock one shard many times in a row.
    pub fn yield_to_requests(&self) {
        self.locks.iter().for_each(|lock| lock.0.yield_to_waiters());
    }

    /// Locks the shards one after another, as `lock` does.
    pub fn each(&self) -> impl Iterator<Item = MutexGuard<'_, Shard>> {
        (0..self.len()).map(|number| self.lock(number))
    }

    pub fn lock_all(&self) -> AllShards<'_> {
        self.each().collect()
    }

    /// Begins an operation, which `leave` must end.
    #[inline(always)]
    pub fn enter(&self, number: usize, now: Now) -> MutexGuard<'_, Shard> {
        self.fire_due_flush(now);
        self.lock(number)
    }

    /// Lets go of the lock, and pays what the operation owes to a cap.
    #[inline(always)]
    pub fn leave(&self, mut shard: MutexGuard<Shard>, number: usize, now: Now) -> Overdraft {
        let (debt, growth) = (shard.table_mut().take_debt(), shard.table_mut().settle());
        drop(shard);
        if let Some(debt) = debt {
            self.trim(debt, number, now);
        }
        if growth > 0 {
            self.note_growth();
        }
        Overdraft(growth)
    }

    #[inline]
    fn note_growth(&self) {
        if self.pool.needs_stock() {
            self.signal.raise();
        }
        if self.pool.spare() < 0 {
            self.shortage.raise();
        }
    }

    /// Runs an operation on a key's shard, and then pays for what it has overdrawn.
    #[inline(always)]
    pub fn operate<R>(&self, key: Key, now: Now, operation: impl FnOnce(&mut Shard) -> R) -> R {
        self.operate_on(self.number_of(&key), now, operation)
    }

    #[inline(always)]
    pub fn operate_on<R>(
        &self,
        number: usize,
        now: Now,
        operation: impl FnOnce(&mut Shard) -> R,
    ) -> R {
        let mut shard = self.enter(number, now);
        let result = operation(&mut shard);
        self.pay(&mut self.leave(shard, number, now), usize::MAX, now);
        result
    }

    /// Runs work that stores no item on a shard.
    pub fn with<R>(&self, number: usize, now: Now, work: impl FnOnce(&mut Shard) -> R) -> R {
        let mut shard = self.enter(number, now);
        let result = work(&mut shard);
        shard.table_mut().settle();
        result
    }

    /// Runs such work on each shard in turn.
    pub fn for_each(&self, now: Now, mut work: impl FnMut(&mut Shard)) {
        (0..self.len()).for_each(|number| self.with(number, now, &mut work));
    }
}
