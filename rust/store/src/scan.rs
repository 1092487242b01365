//! Walking all items a few at a time, while they change.

use crate::ops::Hit;
use crate::shards::Shards;
use crate::table::BUCKETS_PER_SEGMENT;
use crate::time::Now;

/// A place in the order of shard, bucket and hash. No change to the store alters that order, so a
/// key that is there throughout is visited exactly once.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    shard: usize,
    bucket: usize,
    hash: u64,
}

pub fn scan(
    shards: &Shards,
    cursor: Cursor,
    now: Now,
    mut visit: impl FnMut(Hit),
) -> Option<Cursor> {
    let next_hash = shards.with(cursor.shard, now, |shard| {
        shard.table.scan(cursor.bucket, cursor.hash, |head| {
            if !shard.table.is_dead(head, now) {
                let item = shard.table.item(head);
                visit(Hit {
                    item,
                    cas: shard.cas_of(item),
                    old_deadline: Some(item.deadline()),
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
        None => (cursor.shard + 1 < shards.len())
            .then(|| Cursor { shard: cursor.shard + 1, ..Cursor::default() }),
    }
}
