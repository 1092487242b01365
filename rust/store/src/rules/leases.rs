//! Which connections are loaders. A loader never waits, so no two wait for each other, and none
//! waits for itself.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use memglass_engine::Now;
use memglass_sight::{Client, Lease};

/// A key whose slot another takes counts as filled, which at worst lets its loader wait once.
const SLOTS: usize = 1024;
/// On a pool's connection, a miss is the same request's for about this long.
const ONE_REQUEST_MS: u64 = 10;
/// A loader may look at its key again so often, and any more reads are other threads'. Where others
/// wait for the key too, threads are the likelier.
const REREADS: u8 = 3;
const REREADS_IN_A_CROWD: u8 = 1;
/// For so long after a loader has waited for itself, no connection is taken for a pool's.
const DISTRUST_MS: u64 = 60_000;

/// A connection remembers the keys that it was the first to miss. Any connection may carry the
/// fill, so whether that has come is kept here, for all shards.
pub struct Leases {
    unfilled: Box<[AtomicU64; SLOTS]>,
    /// Fills have come on other connections than their misses.
    is_pooled: AtomicBool,
    distrust_until_ms: AtomicU64,
}

impl Default for Leases {
    fn default() -> Self {
        let (is_pooled, distrust_until_ms) = Default::default();
        Self { unfilled: Box::new([const { AtomicU64::new(0) }; _]), is_pooled, distrust_until_ms }
    }
}

impl Leases {
    /// The client has missed a key that nobody was loading.
    pub fn take(&self, hash: u64, limit_ms: u32, client: &mut Client, now: Now) {
        let held = &mut client.patience().leases;
        held.retain(|lease| lease.hash != hash && self.is_held(lease, now));
        if held.is_full() {
            // The first may be of a page, which lasts longer than those of its parts.
            held.pop();
        }
        let until_ms = now.ms + u64::from(limit_ms);
        held.push(Lease { hash, since_ms: now.ms, until_ms, rereads: 0 });
        self.slot(hash).store(hash, Relaxed);
    }

    /// It has missed a key that somebody was loading.
    pub fn note_miss(hash: u64, client: &mut Client) {
        for lease in client.patience().leases.iter_mut().filter(|lease| lease.hash == hash) {
            lease.rereads = lease.rereads.saturating_add(1);
        }
    }

    pub fn note_fill(&self, hash: u64, client: &Client) {
        let _held = self.slot(hash).compare_exchange(hash, 0, Relaxed, Relaxed);
        if client.is_shared() && !self.is_pooled.load(Relaxed) {
            self.is_pooled.store(true, Relaxed);
        }
    }

    /// It has waited for this key for as long as it may.
    pub fn note_timeout(&self, hash: u64, client: &mut Client, now: Now) {
        if client.patience().leases.iter().any(|lease| lease.hash == hash) {
            self.is_pooled.store(false, Relaxed);
            self.distrust_until_ms.store(now.ms + DISTRUST_MS, Relaxed);
        }
    }

    /// Whether the client could wait for this key without holding up a load of its own. The next
    /// read on a pool's connection is most likely another thread's.
    pub fn let_wait(&self, hash: u64, in_a_crowd: bool, client: &mut Client, now: Now) -> bool {
        let is_trusted = now.ms >= self.distrust_until_ms.load(Relaxed);
        let is_pooled = is_trusted && self.is_pooled.load(Relaxed);
        let rereads = if in_a_crowd { REREADS_IN_A_CROWD } else { REREADS };
        let mut held = client.patience().leases.iter().filter(|lease| self.is_held(lease, now));
        held.all(|lease| match lease.hash == hash {
            true => is_pooled || (is_trusted && lease.rereads >= rereads),
            false => is_pooled && now.ms > lease.since_ms + ONE_REQUEST_MS,
        })
    }

    fn is_held(&self, lease: &Lease, now: Now) -> bool {
        now.ms < lease.until_ms && self.slot(lease.hash).load(Relaxed) == lease.hash
    }

    fn slot(&self, hash: u64) -> &AtomicU64 {
        &self.unfilled[(hash >> 32) as usize % SLOTS]
    }
}
