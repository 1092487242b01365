//! Loading what a run of operations will read, so that their cache and TLB misses overlap.

use crate::key::Key;
use crate::memory::{Lines, prefetch};
use crate::ops::replicated;
use crate::shard::Shard;
use crate::shards::Shards;

/// The most keys that one call loads. More would push the first out of the cache again.
pub const PREFETCH_BATCH: usize = 32;

#[inline]
pub fn prefetch_keys(shards: &Shards, keys: &[Key]) {
    // One key has nothing to overlap with.
    if keys.len() > 1 {
        load_lines(shards, keys, |shard, key| {
            let if_changed = |lines| if key.will_change { lines } else { Lines::NONE };
            let (readers, stores) = (shard.readers.line(key.hash), shard.stores.line(key.hash));
            [shard.table.index_line(key.hash), if_changed(readers), if_changed(stores)]
        });
        let mut may_be_chained = false;
        load_lines(shards, keys, |shard, key| match shard.table.item_lines(key.hash) {
            Some(lines) => {
                may_be_chained |= shard.table.has_many_chains();
                [lines, Lines::NONE]
            }
            None => [shard.departures.line(key.hash), shard.readers.line(key.hash)],
        });
        if may_be_chained {
            load_chains(shards, keys);
        }
    }
}

#[inline(never)]
fn load_chains(shards: &Shards, keys: &[Key]) {
    load_lines(shards, keys, |shard, key| match shard.table.likely_item(key.hash) {
        Some(item) if !key.will_change => item.chain_lines(),
        _ => [Lines::NONE; 3],
    });
}

/// Finds every address before it loads any, since taking a lock waits for the loads before it.
#[inline]
fn load_lines<const N: usize>(
    shards: &Shards,
    keys: &[Key],
    mut find: impl FnMut(&Shard, &Key) -> [Lines; N],
) {
    let mut found = [[Lines::NONE; N]; PREFETCH_BATCH];
    for (lines, key) in found.iter_mut().zip(keys) {
        // A hint is not worth waiting for.
        if !replicated::is_held(*key)
            && let Some(shard) = shards.try_lock(shards.number_of(key))
        {
            *lines = find(&shard, key);
        }
    }
    let found = found[..keys.len().min(PREFETCH_BATCH)].as_flattened();
    found.iter().filter(|lines| lines.count > 0).for_each(|lines| prefetch(lines.start));
    found.iter().for_each(|lines| lines.after_first().prefetch());
}
