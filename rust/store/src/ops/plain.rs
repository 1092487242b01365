//! Giving a read the plain form of a compressed value, with no lock held meanwhile.

use super::output::Output;
use crate::codec::Detached;
use crate::key::Key;
use crate::memory::Value;
use crate::shard::Shard;
use crate::shards::Shards;
use crate::table::Form;
use crate::time::Now;

/// Runs a read, and then decompresses the value that it found. One in frequent use stays plain.
#[inline]
pub fn read<R>(
    shards: &Shards,
    key: Key,
    now: Now,
    out: &mut Output,
    fetch: impl FnOnce(&mut Shard, &mut Output) -> R,
) -> R {
    // Known only of a compressed value.
    let mut is_hot = None;
    let result = shards.operate(key, now, |shard| {
        let result = fetch(shard, out);
        if let Some(recency) = out.compressed_item() {
            shard.counters.decompressions += 1;
            is_hot = Some(shard.table.policy().is_getting_hot(recency));
        }
        result
    });
    if let Some(is_hot) = is_hot
        && let Some((compressed, plain)) = out.decompress()
        && is_hot
    {
        store_plain(shards, key, &compressed, plain, now);
    }
    result
}

/// Puts `plain` in the place of `compressed`, unless the item has changed.
#[cold]
fn store_plain(shards: &Shards, key: Key, compressed: &Detached, plain: &[u8], now: Now) {
    let Some(value) = Value::copy_of(plain, 0, &shards.pool) else { return };
    shards.operate(key, now, |shard| {
        if let Some(head) = shard.table.find_unchanged(key, compressed) {
            shard.table.convert(head, key, value, &Form::Plain);
        }
    });
}
