//! The store's methods for the requests of clients.

use memglass_engine::{Deadline, Key, Now, Pages, Upload};
use memglass_journal::Outcome;
use memglass_sight::Call;

use super::assembly::Store;
use crate::change::Refuser;
use crate::fetch::{Fetch, Fetched, Hit};
use crate::ops::{self, Adjust, Adjusted, Delete, Deleted, Rejection, Write, Written};
use crate::output::Output;
use crate::prefetch::Prefetcher;
use crate::shards::Overdraft;

/// Each takes up to 256 steps, and a step may read a page. At worst that is 2 ms for each.
const HOLDS_PER_PAYMENT: usize = 2;

impl Store {
    /// Hashes a key of 1 to 250 bytes.
    #[inline(always)]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        self.hasher.key(bytes)
    }

    /// Starts loading what operations on these keys will read, so that their cache misses overlap.
    #[inline]
    pub fn prefetch(&self, keys: &[Key], prefetcher: &mut Prefetcher) {
        // One key has nothing to overlap with.
        if keys.len() > 1 {
            prefetcher.start(&self.shards, keys);
        }
    }

    /// Reads a key. On a hit, `answer` writes the reply, under the shard's lock.
    #[inline(always)]
    pub fn fetch(
        &self,
        key: Key,
        fetch: &Fetch,
        call: &mut Call,
        out: &mut Output,
        answer: impl FnOnce(&mut Output, &Hit),
    ) -> Fetched {
        ops::read(&self.shards, key, fetch, call, out, answer)
    }

    /// Stores a value.
    pub fn write(&self, key: Key, write: &Write, call: &mut Call) -> Written {
        let (written, mut overdraft) =
            ops::write(&self.shards, key, write, None, self.config().max_item_bytes, call);
        self.shards.pay(&mut overdraft, usize::MAX, call.now);
        written
    }

    /// A place for the whole pages of a value of this size, while it arrives.
    pub fn upload(&self, size: usize) -> Upload {
        Upload::new(size, self.shards.pool())
    }

    /// Stores a value that begins with an upload's pages. Making room for it can take long, so that
    /// is left to `pay_some`.
    pub fn write_after(
        &self,
        pages: &Pages,
        key: Key,
        write: &Write,
        call: &mut Call,
    ) -> (Written, Overdraft) {
        ops::write(&self.shards, key, write, Some(pages), self.config().max_item_bytes, call)
    }

    /// Evicts for a short while. True once nothing is owed.
    pub fn pay_some(&self, overdraft: &mut Overdraft, now: Now) -> bool {
        self.shards.pay(overdraft, HOLDS_PER_PAYMENT, now)
    }

    /// Changes a counter.
    pub fn adjust(&self, key: Key, adjust: &Adjust, call: &mut Call) -> Adjusted {
        self.shards.operate(key, call.now, |shard| ops::adjust(shard, key, adjust, call))
    }

    /// Deletes or invalidates an item.
    pub fn delete(&self, key: Key, delete: &Delete, call: &mut Call) -> Deleted {
        self.shards.operate(key, call.now, |shard| ops::delete(shard, key, delete, call))
    }

    /// Reports a change that the protocol has refused, and returns what else refuses it.
    pub fn reject(&self, key: Key, rejection: Rejection, call: &mut Call) -> Option<Refuser> {
        self.shards.operate(key, call.now, |shard| ops::reject(shard, key, rejection, call))
    }

    /// Flushes at `exptime`, or now if that is 0 or past. It replaces a pending flush.
    pub fn flush(&self, exptime: i64, call: &Call) {
        self.shards.flush(
            Deadline::from_exptime(exptime, call.now),
            call.client.origin(),
            call.now,
        );
    }

    /// Reports a flush that was refused.
    pub fn reject_flush(&self, outcome: Outcome, call: &Call) {
        self.shards.with(0, call.now, |shard| shard.reject_flush(outcome, call));
    }

    /// Has every fill that is under way count as a race, as a flush does.
    pub fn outdate_fills(&self, now: Now) {
        self.shards.for_each(now, |shard| shard.outdate_fills(now));
    }

    /// For how long a load that is under way now may go on.
    pub fn fill_horizon_ms(&self, now: Now) -> u32 {
        // The shards agree on it.
        self.shards.lock(0).sight().fill_horizon_ms(now)
    }

    /// A live restart forgets who has read what. So `drop_races` doubts every write for so long.
    pub fn note_forgotten_reads(&self, for_ms: u32, now: Now) {
        self.shards.each().for_each(|mut it| it.sight_mut().note_forgotten_reads(for_ms, now));
    }
}
