//! flush_all, at once or later.
//!
//! A flush holds every shard's lock, taken in order, so that it happens at one instant for all
//! keys. Whatever holds two takes them that way, so it cannot deadlock.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;

use crate::client::Call;
use crate::shard::Shard;
use crate::store::{ShardLock, Store};
use crate::time::{Deadline, Now};
use memglass_journal::{Finding, Op, Outcome, Record};

type AllShards<'a> = Vec<MutexGuard<'a, Shard>>;

impl Store {
    /// Flushes at `exptime`, or now if that is 0 or past. It replaces a pending flush.
    pub fn flush(&self, exptime: i64, call: &Call) {
        let now = call.now;
        let mut shards = self.lock_all();
        self.fire_if_due(&mut shards, now);
        let deadline = Deadline::from_exptime(exptime, now);
        let due_ms = deadline.ms().filter(|_| !deadline.has_passed(now));
        self.flush_due_ms.store(due_ms.unwrap_or(u64::MAX), Relaxed);
        let mut record = call.record(Op::FlushAll);
        if due_ms.is_some() {
            record.outcome = Outcome::Scheduled;
            record.set_ttl(deadline.event_ttl(now));
            *self.flush_requester.lock().expect("another thread panicked") = call.client.origin;
            announce(&mut shards, record);
        } else {
            flush_now(&mut shards, record, now);
        }
    }

    /// Reports a flush that was refused. It touches no key, so no key's history gets it.
    pub fn reject_flush(&self, outcome: Outcome, call: &Call) {
        let mut record = call.record(Op::FlushAll);
        record.outcome = outcome;
        record.add_finding_if(Finding::HiddenError, call.silent);
        self.with_shard(0, call.now, |shard| {
            shard.stats.findings[Finding::HiddenError as usize] += u64::from(call.silent);
            record.seq = shard.journal.next_number();
            shard.journal.broadcast(&record, &[], &[]);
        });
    }

    #[inline]
    pub(crate) fn fire_due_flush(&self, now: Now) {
        if now.ms > self.flush_due_ms.load(Relaxed) {
            self.fire_if_due(&mut self.lock_all(), now);
        }
    }

    #[cold]
    fn fire_if_due(&self, shards: &mut AllShards, now: Now) {
        if now.ms > self.flush_due_ms.load(Relaxed) {
            self.flush_due_ms.store(u64::MAX, Relaxed);
            let origin = *self.flush_requester.lock().expect("another thread panicked");
            let record = Record::new(Op::FlushAll, Outcome::Flushed, origin, now.unix_us);
            flush_now(shards, record, now);
        }
    }

    pub(crate) fn lock_all(&self) -> AllShards<'_> {
        self.shards.iter().map(ShardLock::lock).collect()
    }
}

fn flush_now(shards: &mut AllShards, mut record: Record, now: Now) {
    record.outcome = Outcome::Flushed;
    announce(shards, record);
    for shard in shards {
        shard.flush(now);
        shard.return_spare_pages();
    }
}

/// One event for subscribers, and a copy in every history, numbered after all that went before.
fn announce(shards: &mut AllShards, mut record: Record) {
    record.seq = shards.iter_mut().map(|shard| shard.journal.next_number()).max().unwrap_or(0);
    for shard in shards.iter_mut() {
        shard.journal.skip_numbers_through(record.seq);
        shard.journal.history.push(&record, &[], &[]);
    }
    shards[0].journal.broadcast(&record, &[], &[]);
}
