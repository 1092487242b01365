//! The shards' locks, and what spans shards: a flush, and paying a debt to the pool or to a cap.
//!
//! Whatever holds more than one lock takes them all, in order, so nothing can deadlock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use memglass_families::FamilyId;
use memglass_journal::{Op, Origin, Outcome, Record};

use crate::eviction::Market;
use crate::flushes::Flushes;
use crate::key::Key;
use crate::memory::{Pool, prefetch_whole};
use crate::quotas::Debt;
use crate::shard::Shard;
use crate::table::{Signposts, bucket_address};
use crate::time::{Deadline, Now};
use memglass_sync::Signal;

/// With so many items of a family, a shard's worst is as bad as any other shard's.
const ENOUGH_TO_CHOOSE_FROM: u64 = 32;

/// Keeps each lock on cache lines of its own.
#[repr(align(128))]
struct Lock(Mutex<Shard>);

pub type AllShards<'a> = Vec<MutexGuard<'a, Shard>>;

/// The pages that a write has taken, and must free elsewhere if the pool had none to spare.
#[must_use]
pub struct Overdraft(isize);

pub struct Shards {
    locks: Box<[Lock]>,
    signposts: Box<[Arc<Signposts>]>,
    pub market: Arc<Market>,
    pub pool: Arc<Pool>,
    /// Wakes the thread that does the background work.
    pub signal: Arc<Signal>,
    flush_count: AtomicU64,
    /// When the pending flush fires, and who asked for it.
    flush_due_ms: AtomicU64,
    flush_requester: memglass_sync::Mutex<Origin>,
    pub flushes: memglass_sync::Mutex<Flushes>,
}

impl Shards {
    pub fn new(
        shards: Vec<Shard>,
        pool: Arc<Pool>,
        market: Arc<Market>,
        signal: Arc<Signal>,
    ) -> Self {
        Self {
            market,
            signposts: shards.iter().map(|shard| shard.table.signposts()).collect(),
            locks: shards.into_iter().map(|shard| Lock(Mutex::new(shard))).collect(),
            pool,
            signal,
            flush_count: AtomicU64::new(0),
            flush_due_ms: AtomicU64::new(u64::MAX),
            flush_requester: Origin::NOBODY.into(),
            flushes: Default::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.locks.len()
    }

    #[inline]
    pub fn number_of(&self, key: &Key) -> usize {
        key.hash as usize & (self.len() - 1)
    }

    /// Where a search for the key will most likely begin. It takes no lock.
    #[inline(always)]
    pub fn bucket_address(&self, key: &Key) -> *const u8 {
        bucket_address(&self.signposts[self.number_of(key)], key.hash)
    }

    /// Starts loading a shard's lock and its own fields.
    pub fn prefetch(&self, number: usize) {
        prefetch_whole(&self.locks[number]);
    }

    /// For work that neither reads items nor changes them. A panic under the lock may have left
    /// the shard half changed, so nobody gets it again.
    #[inline(always)]
    pub fn lock(&self, number: usize) -> MutexGuard<'_, Shard> {
        self.locks[number].0.lock().expect("another thread panicked")
    }

    #[inline(always)]
    pub fn try_lock(&self, number: usize) -> Option<MutexGuard<'_, Shard>> {
        self.locks[number].0.try_lock().ok()
    }

    /// Locks the shards one after another, as `lock` does.
    pub fn each(&self) -> impl Iterator<Item = MutexGuard<'_, Shard>> {
        (0..self.len()).map(|number| self.lock(number))
    }

    pub fn lock_all(&self) -> AllShards<'_> {
        self.each().collect()
    }

    /// Runs work that stores no item on a shard.
    #[inline]
    pub fn with<R>(&self, number: usize, now: Now, work: impl FnOnce(&mut Shard) -> R) -> R {
        self.with_growth(number, now, work).0
    }

    /// Runs work on each shard in turn, with its counters up to date.
    pub fn for_each(&self, now: Now, mut work: impl FnMut(&mut Shard)) {
        for number in 0..self.len() {
            self.with(number, now, |shard| {
                shard.count_replica_hits();
                work(shard);
            });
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
        let (result, mut overdraft) = self.overdraw_on(number, now, operation);
        self.pay(&mut overdraft, usize::MAX, now);
        result
    }

    /// Runs an operation as `operate` does, but leaves paying the pool to the caller.
    #[inline(always)]
    pub fn overdraw<R>(
        &self,
        key: Key,
        now: Now,
        operation: impl FnOnce(&mut Shard) -> R,
    ) -> (R, Overdraft) {
        self.overdraw_on(self.number_of(&key), now, operation)
    }

    /// Frees pages, in at most `holds` holds of a lock. False if more is owed after that.
    #[inline(always)]
    pub fn pay(&self, Overdraft(owed): &mut Overdraft, mut holds: usize, now: Now) -> bool {
        while *owed > 0 && self.pool.balance() < 0 {
            if holds == 0 {
                return false;
            }
            let Some(freed) = self.reclaim(*owed, now) else { break };
            (*owed, holds) = (*owed - freed, holds - 1);
        }
        true
    }

    #[inline(always)]
    fn overdraw_on<R>(
        &self,
        number: usize,
        now: Now,
        operation: impl FnOnce(&mut Shard) -> R,
    ) -> (R, Overdraft) {
        let mut shard = self.enter(number, now);
        (operation(&mut shard), self.leave(shard, number, now))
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
        let (debt, growth) = (shard.table.take_debt(), shard.table.settle());
        drop(shard);
        if let Some(debt) = debt {
            self.trim(debt, number, now);
        }
        if growth > 0 && self.pool.needs_stock() {
            self.signal.raise();
        }
        Overdraft(growth)
    }

    #[inline(always)]
    fn with_growth<R>(
        &self,
        number: usize,
        now: Now,
        work: impl FnOnce(&mut Shard) -> R,
    ) -> (R, isize) {
        let mut shard = self.enter(number, now);
        let result = work(&mut shard);
        (result, shard.table.settle())
    }

    /// Has the shard with the least to lose free up to `wanted` pages, in one hold of its lock.
    /// Returns the pages freed, or `None` if no shard can do anything.
    #[cold]
    pub fn reclaim(&self, wanted: isize, now: Now) -> Option<isize> {
        let wanted = wanted.min(-self.pool.balance());
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_cached_key(|&number| self.market.price(number));
        order.into_iter().find_map(|number| {
            let (gave, growth) =
                self.with_growth(number, now, |shard| shard.free_pages(wanted, now));
            gave.then_some(-growth)
        })
    }

    /// Evicts a family's items until the debt is paid, or the family is within its cap.
    #[cold]
    pub fn trim(&self, Debt { family, mut bytes }: Debt, debtor: usize, now: Now) {
        let quotas = &self.market.quotas;
        let has_its_share = |shard: &Shard| {
            let own = shard.table.inventory().by_family[family.index()];
            own.items >= ENOUGH_TO_CHOOSE_FROM
                && own.bytes * self.len() as u64 >= quotas.held(family) / 4 * 3
        };
        while let wanted @ 1.. = bytes.min(quotas.excess(family)) {
            let trim = |shard: &mut Shard| shard.trim(family, wanted, now);
            let freed = (self.with(debtor, now, |shard| has_its_share(shard).then(|| trim(shard))))
                .or_else(|| Some(self.with(self.with_idlest_victim(family, now)?, now, trim)));
            let Some(freed) = freed else { return };
            bytes = bytes.saturating_sub(freed);
        }
    }

    /// The shard whose next victim in a family was used longest ago, or that has yet to find one.
    fn with_idlest_victim(&self, family: FamilyId, now: Now) -> Option<usize> {
        let offers = self.each().enumerate().filter_map(|(number, mut shard)| {
            let table = &mut shard.table;
            (table.inventory().by_family[family.index()].items > 0).then(|| {
                let victim = table.next_victim_in(family, now).map(|head| table.item(head).header);
                (victim.map(|header| (header.accessed_seconds(), header.written_ms())), number)
            })
        });
        offers.min().map(|(_, number)| number)
    }

    /// Flushes at `deadline`, or now if that is never or past. It replaces a pending flush.
    pub fn flush(&self, deadline: Deadline, origin: Origin, now: Now) {
        let mut shards = self.lock_all();
        self.fire_if_due(&mut shards, now);
        let delayed = deadline != Deadline::NEVER && !deadline.has_passed(now);
        self.set_pending_flush(if delayed { deadline } else { Deadline::NEVER });
        if delayed {
            let mut record = Record::new(Op::FlushAll, Outcome::Scheduled, origin, now.unix_us);
            record.set_ttl(deadline.event_ttl(now));
            *self.flush_requester.lock() = origin;
            announce(&mut shards, record);
        } else {
            self.flush_now(&mut shards, origin, now);
        }
    }

    /// How many flushes have fired.
    pub fn flush_count(&self) -> u64 {
        self.flush_count.load(Relaxed)
    }

    /// When the pending flush fires, in monotonic milliseconds.
    pub fn pending_flush_ms(&self) -> Option<u64> {
        Some(self.flush_due_ms.load(Relaxed)).filter(|&ms| ms != u64::MAX)
    }

    /// Who last asked for a delayed flush.
    pub fn flush_requester(&self) -> Origin {
        *self.flush_requester.lock()
    }

    pub fn set_pending_flush(&self, deadline: Deadline) {
        self.flush_due_ms.store(deadline.ms().unwrap_or(u64::MAX), Relaxed);
    }

    #[inline]
    pub fn fire_due_flush(&self, now: Now) {
        if now.ms > self.flush_due_ms.load(Relaxed) {
            self.fire_if_due(&mut self.lock_all(), now);
        }
    }

    #[cold]
    fn fire_if_due(&self, shards: &mut AllShards, now: Now) {
        if now.ms > self.flush_due_ms.load(Relaxed) {
            self.set_pending_flush(Deadline::NEVER);
            self.flush_now(shards, *self.flush_requester.lock(), now);
        }
    }

    /// All locks are held, so that it happens at one instant for all keys.
    fn flush_now(&self, shards: &mut AllShards, origin: Origin, now: Now) {
        let record =
            announce(shards, Record::new(Op::FlushAll, Outcome::Flushed, origin, now.unix_us));
        self.flushes.lock().note(record, now);
        self.flush_count.fetch_add(1, Relaxed);
        self.signal.raise();
        for shard in shards {
            shard.flush(now);
            shard.table.settle();
        }
    }
}

/// One event for subscribers, and a copy in every history, numbered after all that went before.
fn announce(shards: &mut AllShards, mut record: Record) -> Record {
    record.seq = shards.iter_mut().map(|shard| shard.journal.next_number()).max().unwrap_or(0);
    for shard in shards.iter_mut() {
        shard.journal.skip_numbers_through(record.seq);
        shard.journal.history.push(&record, &[], &[]);
    }
    shards[0].journal.broadcast(&record, &[], &[]);
    record
}
