//! Loading what a run of operations will read, so that their cache and TLB misses overlap.
//!
//! The processor drops a prefetch when too many are under way. So only the first line of each
//! place is asked for at once, and the rest follow a little ahead of the operations.

use arrayvec::ArrayVec;

use crate::SIGHTED;
use crate::key::Key;
use crate::memory::{Lines, prefetch, prefetch_whole};
use crate::shard::Shard;
use crate::shards::Shards;

/// The most keys in one run. More would push the first out of the cache again.
pub const PREFETCH_BATCH: usize = 32;
/// About as many lines as arrive in the time that one takes.
const LEAD_LINES: isize = 32;

type Places = ArrayVec<Lines, { 3 * PREFETCH_BATCH }>;

/// What the operations of one run will read, in their order.
#[derive(Default)]
pub struct Prefetcher {
    places: Places,
    next: usize,
    lines_per_key: isize,
    /// Lines that are due, and have not been asked for.
    due: isize,
}

impl Prefetcher {
    /// Loads the start of the keys' items, and then that of their chains. Their buckets have been
    /// on the way since they were hashed.
    #[inline(never)]
    pub(crate) fn start(&mut self, shards: &Shards, keys: &[Key]) {
        let mut may_be_chained = false;
        self.find(shards, keys, |places, shard, key| {
            if shard.table.has_many_chains() {
                // Copying long values pushes even the table of pages out of the cache.
                may_be_chained = true;
                places.extend(shard.table.slot_line(key.hash));
            } else {
                add_first_places(places, shard, key);
            }
        });
        if may_be_chained {
            self.follow_chains(shards, keys);
        }
        let lines: usize = self.places.iter().map(|lines| lines.count - 1).sum();
        self.lines_per_key = lines.div_ceil(keys.len()) as isize;
        (self.next, self.due) = (0, LEAD_LINES);
    }

    /// Each round waits only for what the round before has asked for.
    #[inline(never)]
    fn follow_chains(&mut self, shards: &Shards, keys: &[Key]) {
        self.find(shards, keys, add_first_places);
        self.find(shards, keys, |places, shard, key| {
            let lines = shard.table.likely_item(key.hash).map(|item| item.lines());
            places.extend(lines.into_iter().flatten().filter(|lines| lines.count > 0));
        });
    }

    /// Comes before each operation.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.due += self.lines_per_key;
        while self.due > 0
            && let Some(lines) = self.places.get(self.next).map(|lines| lines.after_first())
        {
            lines.prefetch();
            (self.next, self.due) = (self.next + 1, self.due - lines.count as isize);
        }
    }

    /// Replaces the places. It finds every one before it loads any, since taking a lock waits for
    /// the loads before it.
    #[inline(always)]
    fn find(
        &mut self,
        shards: &Shards,
        keys: &[Key],
        mut add: impl FnMut(&mut Places, &Shard, &Key),
    ) {
        self.places.clear();
        // A hint is not worth waiting for, and a replica needs none.
        for key in &keys[..keys.len().min(PREFETCH_BATCH)] {
            if !key.is_replicated
                && let Some(shard) = shards.try_lock(shards.number_of(key))
            {
                add(&mut self.places, &shard, key);
            }
        }
        self.places.iter().for_each(|lines| prefetch(lines.start));
    }
}

#[inline(always)]
fn add_first_places(places: &mut Places, shard: &Shard, key: &Key) {
    let item = shard.table.item_lines(key.hash);
    places.push(item.unwrap_or_else(|| shard.departures.line(key.hash)));
    if key.will_change || item.is_none() {
        places.push(shard.readers.line(key.hash));
    }
    if SIGHTED && key.will_change {
        places.push(shard.stores.line(key.hash));
    }
}

/// A request that comes alone has no others to overlap with. But it often follows a sleep or a long
/// copy, which leave even its shard's own fields cold, so its own misses are made to overlap.
pub fn alone(shards: &Shards, key: &Key) {
    if key.is_replicated {
        return;
    }
    shards.prefetch(shards.number_of(key));
    let Some(shard) = shards.try_lock(shards.number_of(key)) else { return };
    if key.will_change {
        shard.readers.line(key.hash).prefetch();
        if SIGHTED {
            shard.stores.line(key.hash).prefetch();
        }
        shard.prefetch_history();
        prefetch_whole(&*shard.rules);
    }
    let Some(head) = shard.table.prefetch_likely_head(key.hash) else { return };
    shard.counters.prefetch_family(shard.table.item(head).header.family());
    if key.will_change {
        shard.table.prefetch_removal(head);
    } else {
        shard.table.item(head).lines().into_iter().for_each(Lines::prefetch);
    }
}
