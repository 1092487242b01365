//! Walking all items a few at a time, while they change.

use super::Hit;
use crate::memory::BUCKETS_PER_SEGMENT;
use crate::store::Store;
use crate::time::Now;

/// A place in the order of shard, bucket and hash. No change to the store alters that order, so a
/// key that is there throughout is visited exactly once.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    shard: usize,
    bucket: usize,
    hash: u64,
}

impl Store {
    /// Visits the next dozen or so live items, and returns where to go on from.
    pub fn scan(&self, cursor: Cursor, now: Now, mut visit: impl FnMut(Hit)) -> Option<Cursor> {
        let next_hash = self.with_shard(cursor.shard, now, |shard| {
            let hash_of = |head| shard.hash_of(head);
            shard.index.scan(cursor.bucket, cursor.hash, hash_of, |head| {
                let item = shard.slabs.item(head);
                if !shard.is_dead(item.header, now) {
                    visit(Hit {
                        item,
                        cas: shard.cas_of(item.header),
                        created: false,
                        wins: false,
                    });
                }
            })
        });
        match next_hash {
            Some(hash) => Some(Cursor { hash, ..cursor }),
            None if cursor.bucket + 1 < BUCKETS_PER_SEGMENT => {
                Some(Cursor { bucket: cursor.bucket + 1, hash: 0, ..cursor })
            }
            None => (cursor.shard + 1 < self.shards.len())
                .then(|| Cursor { shard: cursor.shard + 1, ..Cursor::default() }),
        }
    }
}
