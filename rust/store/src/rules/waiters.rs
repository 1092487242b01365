//! The reads of one shard that wait for a fill.

use std::collections::BTreeMap;
use std::task::Waker;

use memglass_engine::Now;
use memglass_sight::Connection;

/// Beyond this, a read misses as it would without a rule. It also bounds a fill's work.
const MAX_WAITERS: usize = 1024;

/// By the key's hash. One whose connection has closed stays until its time is up.
#[derive(Default)]
pub struct Waiters(BTreeMap<(u64, Connection), (u64, Waker)>);

impl Waiters {
    pub fn any_for(&self, hash: u64, now: Now) -> bool {
        self.0.range(keys_of(hash)).any(|(_, &(until_ms, _))| now.ms < until_ms)
    }

    /// False if there is no room.
    pub fn add(&mut self, hash: u64, who: Connection, until: (u64, Waker), now: Now) -> bool {
        if self.0.len() == MAX_WAITERS {
            self.0.retain(|_, &mut (until_ms, _)| now.ms < until_ms);
        }
        let has_room = self.0.len() < MAX_WAITERS;
        if has_room && let Some((_, other)) = self.0.insert((hash, who), until) {
            // It had the same number.
            other.wake();
        }
        has_room
    }

    pub fn remove(&mut self, hash: u64, who: Connection) {
        self.0.remove(&(hash, who));
    }

    pub fn wake(&mut self, hash: u64) {
        while let Some((&key, (_, waker))) = self.0.range(keys_of(hash)).next() {
            waker.wake_by_ref();
            self.0.remove(&key);
        }
    }

    pub fn wake_all(&mut self) {
        std::mem::take(&mut self.0).into_values().for_each(|(_, waker)| waker.wake());
    }
}

fn keys_of(hash: u64) -> std::ops::RangeInclusive<(u64, Connection)> {
    (hash, Connection::default())..=(hash, Connection::LAST)
}
