//! Flushing. All locks are held, so that it happens at one instant for all keys.

use memglass_engine::{Class, Deadline, Now};
use memglass_journal::{Finding, Op, Origin, Outcome, Record};

use super::locks::{AllShards, Shards};
use crate::shard::Shard;

impl Shards {
    /// Flushes at `deadline`, or now if that is never or past. It replaces a pending flush.
    pub fn flush(&self, deadline: Deadline, origin: Origin, now: Now) {
        let mut shards = self.lock_all();
        self.fire_if_due(&mut shards, now);
        if deadline == Deadline::NEVER || deadline.has_passed(now) {
            return self.fire(&mut shards, origin, now);
        }
        self.flushes().schedule(deadline, origin);
        let mut record = Record::new(Op::FlushAll, Outcome::Scheduled, origin, now.unix_us);
        record.set_ttl(deadline.event_ttl(now));
        announce(&mut shards, record);
    }

    #[inline(always)]
    pub fn fire_due_flush(&self, now: Now) {
        if self.flushes().is_due(now) {
            self.fire_if_due(&mut self.lock_all(), now);
        }
    }

    #[cold]
    fn fire_if_due(&self, shards: &mut AllShards, now: Now) {
        if self.flushes().is_due(now) {
            self.fire(shards, self.flushes().requester(), now);
        }
    }

    fn fire(&self, shards: &mut AllShards, origin: Origin, now: Now) {
        self.flushes().cancel();
        let record = Record::new(Op::FlushAll, Outcome::Flushed, origin, now.unix_us);
        let mut record = announce(shards, record);
        self.flushes().note(record, now);
        // Only for `doctor`. To those who follow events, a flush says enough by itself.
        record.add_finding_if(Finding::Flush, shards.iter().any(|shard| has_items(shard)));
        shards[0].sight_mut().count_findings(&[], &record, &[], None);
        self.signal().raise();
        for shard in shards {
            shard.flush(now);
            shard.table_mut().settle();
        }
    }
}

fn has_items(shard: &Shard) -> bool {
    Class::all().any(|class| shard.table().inventory().of_class(class).items > 0)
}

/// One event for subscribers, and a copy in every history, numbered after all that went before.
fn announce(shards: &mut AllShards, mut record: Record) -> Record {
    record.seq =
        shards.iter_mut().map(|shard| shard.journal_mut().next_number()).max().unwrap_or(0);
    shards.iter_mut().for_each(|shard| shard.journal_mut().adopt(&record));
    shards[0].journal_mut().broadcast(&record, &[], &[]);
    record
}
