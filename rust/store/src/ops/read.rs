//! get, in all its forms.

use memglass_engine::{Key, Now, Value};
use memglass_sight::Call;

use crate::fetch::{Fetch, Fetched, Hit};
use crate::output::{Deferred, Output};
use crate::shards::Shards;

/// Runs a read, and then makes plain the value that it found. One in frequent use stays so.
#[inline(always)]
pub fn read(
    shards: &Shards,
    key: Key,
    fetch: &Fetch,
    call: &mut Call,
    out: &mut Output,
    answer: impl FnOnce(&mut Output, &Hit),
) -> Fetched {
    let number = shards.number_of(&key);
    let mut shard = shards.enter(number, call.now);
    let fetched = shard.read(key, fetch, call, out, answer);
    shards.pay(&mut shards.leave(shard, number, call.now), usize::MAX, call.now);
    if let Some((stored, plain)) = out.complete() {
        store_plain(shards, key, &stored, plain, call.now);
    }
    fetched
}

#[cold]
fn store_plain(shards: &Shards, key: Key, stored: &Deferred, plain: &[u8], now: Now) {
    let pieces = match stored {
        Deferred::Compressed(_) => plain.into(),
        Deferred::OnFlash(recalled) => recalled.value.pieces(),
    };
    let Some(value) = Value::of(pieces, 0, shards.pool()) else { return };
    shards.operate(key, now, |shard| match stored {
        Deferred::Compressed(copy) => shard.table_mut().decompress(key, copy, value),
        Deferred::OnFlash(recalled) => _ = shard.bring_back(key, recalled.stub, value),
    });
}
