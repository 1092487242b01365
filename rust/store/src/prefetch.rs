//! Loading what a run of operations will read, so that their cache and TLB misses overlap.
//!
//! The processor drops a prefetch when too many are under way. So only the first line of each
//! place is asked for at once, and the rest follow a little ahead of the operations.

use arrayvec::ArrayVec;
use memglass_engine::{Key, Lines, prefetch};

use crate::shard::Shard;
use crate::shards::Shards;

/// The most keys in one run. More would push the first out of the cache again.
pub const PREFETCH_BATCH: usize = 32;
/// About as many lines as arrive in the time that one takes.
const LEAD_LINES: isize = 32;

type Places = ArrayVec<Lines, { 4 * PREFETCH_BATCH }>;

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
    /// Loads the keys' buckets, then the start of their items, and then that of their chains.
    #[inline(never)]
    pub(crate) fn start(&mut self, shards: &Shards, keys: &[Key]) {
        self.find(shards, keys, |places, shard, key| places.push(shard.table().bucket_line(key)));
        let mut may_be_chained = false;
        self.find(shards, keys, |places, shard, key| {
            if shard.table().has_many_chains() {
                // Copying long values pushes even the table of pages out of the cache.
                may_be_chained = true;
                places.extend(shard.table().slot_line(key));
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
            let lines = shard.table().chain_lines(key);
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
        // A hint is not worth waiting for.
        for key in &keys[..keys.len().min(PREFETCH_BATCH)] {
            if let Some(shard) = shards.try_lock(shards.number_of(key)) {
                add(&mut self.places, &shard, key);
            }
        }
        self.places.iter().for_each(|lines| prefetch(lines.start));
    }
}

#[inline(always)]
fn add_first_places(places: &mut Places, shard: &Shard, key: &Key) {
    let item = shard.table().item_lines(key);
    places.push(item.unwrap_or_else(|| shard.table().miss_line(key)));
    if key.will_change || item.is_none() {
        shard.sight().lines(key).for_each(|lines| places.push(lines));
    }
}
