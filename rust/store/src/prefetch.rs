//! Loading what a run of operations will read, so that their cache and TLB misses overlap.

use crate::memory::{Lines, prefetch};
use crate::shard::Shard;
use crate::store::{Key, Store};

/// The most keys that one call loads. More would push the first out of the cache again.
pub const PREFETCH_BATCH: usize = 32;

impl Store {
    #[inline]
    pub fn prefetch(&self, keys: &[Key]) {
        // One key has nothing to overlap with.
        if keys.len() > 1 {
            self.load_lines(keys, |shard, key| {
                let readers =
                    if key.will_change { shard.readers.line(key.hash) } else { Lines::NONE };
                [shard.index.line(key.hash), readers]
            });
            self.load_lines(keys, |shard, key| match shard.index.find(key.hash, |_| true) {
                Some(head) => [shard.slabs.lines(head)],
                None if key.will_change => [shard.departures.line(key.hash)],
                None => [shard.readers.line(key.hash)],
            });
        }
    }

    /// Finds every address before it loads any, since taking a lock waits for the loads before it.
    #[inline]
    fn load_lines<const N: usize>(&self, keys: &[Key], find: impl Fn(&Shard, &Key) -> [Lines; N]) {
        let mut found = [[Lines::NONE; N]; PREFETCH_BATCH];
        for (lines, key) in found.iter_mut().zip(keys) {
            // A hint is not worth waiting for.
            if let Ok(shard) = self.shards[self.shard_number(key)].0.try_lock() {
                *lines = find(&shard, key);
            }
        }
        let found = found[..keys.len().min(PREFETCH_BATCH)].as_flattened();
        found.iter().filter(|lines| lines.count > 0).for_each(|lines| prefetch(lines.start));
        found.iter().for_each(|lines| lines.after_first().prefetch());
    }
}
