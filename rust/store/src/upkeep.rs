//! Work that no request asks for: removing dead items, and shrinking to a lowered limit.
//!
//! Each function asks `proceed` between its steps, with no lock held, and ends if that says no.

use crate::shards::Shards;
use crate::time::Now;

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
    while shards.pool.balance() < 0 && proceed() && shards.reclaim(isize::MAX, now).is_some() {}
    while shards.pool.trim() && proceed() {}
}
