//! Work that no request asks for: removing dead items, and shrinking to a lowered limit or cap.
//!
//! Each function asks `proceed` between its steps, with no lock held, and ends if that says no.

use std::time::Duration;

use memglass_families::FamilyId;

use crate::quotas::Debt;
use crate::shards::Shards;
use crate::time::Now;

/// So much of a family that is over its cap goes in one step.
const TRIMMED_BYTES: u64 = 64 << 10;
/// The locks are not fair, and one shard may be the cheapest many times in a row.
const TURN_FOR_REQUESTS: Duration = Duration::from_micros(50);

pub fn sweep(shards: &Shards, now: Now, mut proceed: impl FnMut() -> bool) {
    // A page from each shard in turn. The locks are not fair, so staying with one shard would keep
    // its requests waiting.
    let mut unfinished: Vec<usize> = (0..shards.len()).collect();
    while !unfinished.is_empty() {
        unfinished
            .retain(|&n| proceed() && shards.with(n, now, |shard| shard.sweep_page(now, now)));
    }
}

pub fn shrink(shards: &Shards, now: Now, mut proceed: impl FnMut() -> bool) {
    for family in (0..FamilyId::COUNT).map(FamilyId::from_index) {
        let mut turns = (0..shards.len()).cycle();
        while shards.market.quotas.excess(family) > 0
            && proceed()
            && let Some(debtor) = turns.next()
        {
            shards.trim(Debt { family, bytes: TRIMMED_BYTES }, debtor, now);
        }
    }
    while shards.pool.balance() < 0 && proceed() && shards.reclaim(isize::MAX, now).is_some() {
        std::thread::sleep(TURN_FOR_REQUESTS);
    }
    while shards.pool.trim() && proceed() {}
}
