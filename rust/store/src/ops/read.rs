//! get, in all its forms.

use memglass_engine::{Detached, Key, Now, Value};
use memglass_sight::Call;

use crate::fetch::{Fetch, Fetched, Hit};
use crate::output::Output;
use crate::shards::Shards;

/// Runs a read, and then decompresses the value that it found. One in frequent use stays so.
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
    if let Some((compressed, plain)) = out.decompress() {
        store_decompressed(shards, key, &compressed, plain, call.now);
    }
    fetched
}

#[cold]
fn store_decompressed(shards: &Shards, key: Key, compressed: &Detached, plain: &[u8], now: Now) {
    if let Some(value) = Value::copy_of(plain, 0, shards.pool()) {
        shards.operate(key, now, |shard| shard.table_mut().decompress(key, compressed, value));
    }
}
