//! Giving a read the plain form of a compressed value, with no lock held meanwhile.

use super::hit::{Fetch, Fetched, Hit};
use super::output::Output;
use crate::client::Call;
use crate::codec::Detached;
use crate::key::Key;
use crate::memory::Value;
use crate::shards::Shards;
use crate::table::Form;
use crate::time::Now;

/// Runs a read, and then decompresses the value that it found. One in frequent use stays plain.
#[inline(always)]
pub fn read(
    shards: &Shards,
    key: Key,
    fetch: &Fetch,
    call: &mut Call,
    out: &mut Output,
    answer: impl FnOnce(&mut Output, &Hit),
) -> Fetched {
    let mut shard = shards.enter(shards.number_of(&key), call.now);
    let fetched = super::fetch::fetch(&mut shard, key, fetch, call, out, answer);
    // Known only of a compressed value.
    let is_hot = out.compressed_item().map(|recency| {
        shard.counters.decompressions += 1;
        shard.table.policy().is_getting_hot(recency)
    });
    let mut overdraft = shards.leave(shard, shards.number_of(&key), call.now);
    shards.pay(&mut overdraft, usize::MAX, call.now);
    if let Some(is_hot) = is_hot
        && let Some((compressed, plain)) = out.decompress()
        && is_hot
    {
        store_plain(shards, key, &compressed, plain, call.now);
    }
    fetched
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
