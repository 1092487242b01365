//! Whether one connection's reads may wait for another's fill.
//!
//! The read gate says "not yet" and does nothing else. The caller, who knows what else the
//! connection has to do, makes an [`Offer`] and reads again.

use std::task::Waker;

use memglass_engine::Now;
use memglass_families::FamilyId;

/// On a shared connection, a miss is the same request's for about this long.
const ONE_REQUEST_MS: u64 = 10;
/// A loader may look at its key again so often, and any more reads are other threads'. Where others
/// wait for the key too, threads are the likelier.
const REREADS: u8 = 3;
const REREADS_IN_A_CROWD: u8 = 1;

/// The caller's answer to "not yet".
pub enum Offer {
    /// It can wait until this time, and be woken so.
    Wait(u64, Waker),
    /// It has waited for as long as it may.
    TimedOut,
    /// Requests behind this one must not be held up.
    Decline,
}

/// A read that is waiting.
#[derive(Clone, Copy)]
pub struct Wait {
    pub hash: u64,
    pub family: FamilyId,
    /// It was the first to wait for this load, and so its fate speaks for all.
    pub is_first: bool,
}

/// The keys that a connection was the first to miss, and that others may be waiting for.
#[derive(Clone, Copy, Default)]
struct Leases {
    count: u32,
    /// The latest key, when it was missed, and how long others wait for it.
    hash: u64,
    since_ms: u64,
    until_ms: u64,
    rereads: u8,
}

#[derive(Default)]
pub struct Patience {
    pub offer: Option<Offer>,
    pub wait: Option<Wait>,
    leases: Leases,
}

impl Patience {
    /// It has missed a key that nobody was loading.
    pub fn take_lease(&mut self, hash: u64, limit_ms: u32, now: Now) {
        let count = if self.is_loading(now) { self.leases.count.saturating_add(1) } else { 1 };
        let (since_ms, until_ms) = (now.ms, now.ms + u64::from(limit_ms));
        self.leases = Leases { count, hash, since_ms, until_ms, rereads: 0 };
    }

    /// It has missed a key that somebody was loading.
    pub fn note_repeated_miss(&mut self, hash: u64) {
        self.leases.rereads = self.leases.rereads.saturating_add((hash == self.leases.hash).into());
    }

    /// It has sent a fill of such a key.
    pub fn return_lease(&mut self) {
        self.leases.count = self.leases.count.saturating_sub(1);
    }

    pub(crate) fn has_lease_of(&self, hash: u64) -> bool {
        self.leases.count > 0 && self.leases.hash == hash
    }

    /// A loader never waits, so no two wait for each other, and none for itself. But the next read
    /// on a pool's connection is most likely another thread's.
    pub(crate) fn allows(&self, hash: u64, is_shared: bool, in_a_crowd: bool, now: Now) -> bool {
        let Leases { since_ms, rereads, .. } = self.leases;
        match (self.is_loading(now), self.has_lease_of(hash)) {
            (false, _) => true,
            (true, false) => is_shared && now.ms > since_ms + ONE_REQUEST_MS,
            (true, true) => {
                is_shared || rereads >= if in_a_crowd { REREADS_IN_A_CROWD } else { REREADS }
            }
        }
    }

    fn is_loading(&self, now: Now) -> bool {
        self.leases.count > 0 && now.ms < self.leases.until_ms
    }
}
