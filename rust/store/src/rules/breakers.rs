//! Stops a family's reads from waiting where that mostly ends in a miss.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memglass_engine::Now;
use memglass_families::FamilyId;

/// Of the latest 8 loads that were waited for, so many in vain trip a breaker.
const FAILURES: u32 = 5;
/// Reads then wait again on trial: the next failure is likely to trip it anew.
const PAUSE_MS: u64 = 60_000;

/// One rule's, which all shards share. Each is the end of its pause, above a bit for each failure.
pub struct Breakers(Box<[AtomicU64; FamilyId::COUNT]>);

impl Default for Breakers {
    fn default() -> Self {
        Self(Box::new([const { AtomicU64::new(0) }; _]))
    }
}

impl Breakers {
    pub fn note(&self, family: FamilyId, has_failed: bool, now: Now) {
        let after = |state: u64| {
            let failures = (state as u8) << 1 | u8::from(has_failed);
            let trips = has_failed && failures.count_ones() >= FAILURES;
            let until_ms = if trips { now.ms + PAUSE_MS } else { state >> u8::BITS };
            Some(until_ms << u8::BITS | u64::from(failures))
        };
        let _always = self.0[family.index()].fetch_update(Relaxed, Relaxed, after);
    }

    pub fn is_tripped(&self, family: FamilyId, now: Now) -> bool {
        now.ms < self.0[family.index()].load(Relaxed) >> u8::BITS
    }
}
