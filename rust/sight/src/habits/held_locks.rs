//! Locks without a TTL, and whether anyone is left to release them.

use std::sync::Weak;

use arrayvec::ArrayVec;
use memglass_engine::{Deadline, Item};
use memglass_frameworks::names;
use memglass_journal::{Op, Outcome, Reason};

use crate::attempt::{Attempt, Intent};
use crate::client::Call;
use crate::uses::MAX_LOCK_BYTES;

/// So many must have failed to take the lock since its holder has gone.
const TELLING_FAILURES: u8 = 3;
/// A holder may release its lock on a new connection, so it has this long from when it took it.
const GRACE_MS: u64 = 10_000;
/// A holder that is not known, as after a restart, has this long from the first failure.
const STRANGERS_GRACE_MS: u64 = 10 * 60_000;

struct Lock {
    hash: u64,
    holder: Weak<()>,
    overdue_ms: u64,
    failures: u8,
}

/// Those that were most lately taken or tried for, oldest first.
#[derive(Default)]
pub struct HeldLocks(ArrayVec<Lock, 16>);

impl HeldLocks {
    #[inline]
    pub fn any(&self) -> bool {
        !self.0.is_empty()
    }

    /// Notes a change. True if it is one more vain try for a lock that nobody will release.
    #[inline]
    pub fn note(&mut self, attempt: &Attempt, is_fill: bool, call: &mut Call) -> bool {
        let &Attempt { key, op, old, intent, .. } = attempt;
        match (op, intent, old) {
            (Op::Add, Intent::Store(Deadline::NEVER), None) => self.take(attempt, is_fill, call),
            (Op::Add, Intent::Refused(Outcome::NotStored), Some(old)) => {
                return could_be_stuck(old) && self.try_in_vain(attempt, old, call);
            }
            (_, Intent::Refused(_), _) => {}
            _ => drop(self.remove(key.hash())),
        }
        false
    }

    /// A mark that something is done is added in the same way, but is never deleted.
    #[cold]
    fn take(&mut self, attempt: &Attempt, is_fill: bool, call: &mut Call) {
        let (hash, size) = (attempt.key.hash(), attempt.sent.map_or(0, |sent| sent.size));
        let was_released = !is_fill && attempt.departures.reason(hash) == Reason::Deleted;
        self.remove(hash);
        if size <= MAX_LOCK_BYTES && (was_released || names::is_lock(attempt.key.bytes)) {
            let (holder, overdue_ms) = (call.client.life(), call.now.ms + GRACE_MS);
            self.push(Lock { hash, holder, overdue_ms, failures: 0 });
        }
    }

    #[cold]
    fn try_in_vain(&mut self, &Attempt { key, .. }: &Attempt, old: Item, call: &Call) -> bool {
        let (hash, is_named) = (key.hash(), names::is_lock(key.bytes));
        let overdue_ms = call.now.ms + STRANGERS_GRACE_MS;
        let of_a_stranger =
            is_named.then(|| Lock { hash, holder: Weak::new(), overdue_ms, failures: 0 });
        // A default that is added and then read is no lock.
        let known = self.remove(hash).filter(|_| is_named || !old.was_fetched());
        let Some(mut lock) = known.or(of_a_stranger) else { return false };
        lock.failures = lock.failures.saturating_add((lock.holder.strong_count() == 0).into());
        let is_stuck = lock.failures >= TELLING_FAILURES && call.now.ms >= lock.overdue_ms;
        self.push(lock);
        is_stuck
    }

    #[inline]
    fn remove(&mut self, hash: u64) -> Option<Lock> {
        self.0.iter().position(|lock| lock.hash == hash).map(|place| self.0.remove(place))
    }

    fn push(&mut self, lock: Lock) {
        if self.0.is_full() {
            self.0.remove(0);
        }
        self.0.push(lock);
    }
}

fn could_be_stuck(item: Item) -> bool {
    item.deadline() == Deadline::NEVER && item.value_len() <= MAX_LOCK_BYTES
}
