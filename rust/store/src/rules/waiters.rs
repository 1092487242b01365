//! The reads of one shard that wait for a fill.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::task::Waker;

use memglass_engine::Now;
use memglass_journal::RuleId;
use memglass_sight::Connection;

/// Beyond this, a read misses as it would without a rule. It also bounds a fill's work.
const MAX_WAITERS: usize = 1024;

/// One whose connection has closed stays until its time is up.
pub struct Waiter {
    pub rule: RuleId,
    pub until_ms: u64,
    pub waker: Waker,
}

/// By the key's hash.
#[derive(Default)]
pub struct Waiters(BTreeMap<(u64, Connection), Waiter>);

impl Waiters {
    pub fn any_for(&self, hash: u64, now: Now) -> bool {
        self.0.range(places_of(hash)).any(|(_, waiter)| now.ms < waiter.until_ms)
    }

    pub fn count_under(&self, rule: RuleId, now: Now) -> usize {
        self.0.values().filter(|waiter| waiter.rule == rule && now.ms < waiter.until_ms).count()
    }

    /// False if there is no room.
    pub fn add(&mut self, hash: u64, who: Connection, waiter: Waiter, now: Now) -> bool {
        if self.0.len() == MAX_WAITERS {
            self.0.retain(|_, waiter| now.ms < waiter.until_ms);
        }
        // Two connections can have the same number.
        let has_room = self.0.len() < MAX_WAITERS && !self.0.contains_key(&(hash, who));
        if has_room {
            self.0.insert((hash, who), waiter);
        }
        has_room
    }

    pub fn remove(&mut self, hash: u64, who: Connection) {
        self.0.remove(&(hash, who));
    }

    pub fn wake(&mut self, hash: u64) {
        while let Some((&place, waiter)) = self.0.range(places_of(hash)).next() {
            waiter.waker.wake_by_ref();
            self.0.remove(&place);
        }
    }

    pub fn wake_all(&mut self) {
        std::mem::take(&mut self.0).into_values().for_each(|waiter| waiter.waker.wake());
    }
}

fn places_of(hash: u64) -> RangeInclusive<(u64, Connection)> {
    (hash, Connection::default())..=(hash, Connection::LAST)
}
