//! The work that the cache's promises rest on: removing dead items, and keeping to new limits.
//!
//! `proceed` is asked between steps, with no lock held, and ends the work by saying no.

use memglass_engine::Now;
use memglass_eviction::Debt;
use memglass_families::FamilyId;

use crate::rules::RuleSet;
use crate::scan::Walk;
use crate::shards::Shards;

/// So much of a family that is over its cap goes in one step.
const TRIMMED_BYTES: u64 = 64 << 10;

pub fn sweep(shards: &Shards, now: Now, mut proceed: impl FnMut() -> bool) {
    // A page from each shard in turn. The locks are not fair, so staying with one shard would keep
    // its requests waiting.
    let mut unfinished: Vec<usize> = (0..shards.len()).collect();
    while !unfinished.is_empty() {
        unfinished.retain(|&n| proceed() && shards.with(n, now, |shard| shard.sweep_page(now)));
    }
}

/// It `evicts` for the pool's sake unless flash is making that room.
pub fn shrink(
    shards: &Shards,
    evicts: impl Fn() -> bool,
    now: Now,
    mut proceed: impl FnMut() -> bool,
) {
    for family in (0..FamilyId::COUNT).map(FamilyId::from_index) {
        let mut turns = (0..shards.len()).cycle();
        while shards.coordinator().quotas().excess(family) > 0
            && proceed()
            && let Some(debtor) = turns.next()
        {
            shards.trim(Debt { family, bytes: TRIMMED_BYTES }, debtor, now);
        }
    }
    while shards.pool().balance() < 0
        && evicts()
        && proceed()
        && shards.reclaim(isize::MAX, now).is_some()
    {
        // One shard may be the cheapest many times in a row.
        shards.yield_to_requests();
    }
    while shards.pool().trim() && proceed() {}
}

/// Cuts every TTL that is longer than `max_age` allows. A whole cache of events would flood the
/// plugins and the history, so each cut is only counted, and the item's expiry names the rule.
pub fn cut_ttls(shards: &Shards, rules: &RuleSet, now: Now) {
    if rules.all().iter().any(|terms| terms.is_enforced() && terms.rule.max_age.is_some()) {
        let mut walk = Walk::over(shards);
        while walk.step(shards, |shard, head| shard.cut_ttl(head, now)) {}
    }
}
