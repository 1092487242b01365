//! Putting a snapshot's items into the shards. Several threads do it, each for shards of its own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::batches::{Batch, Saved};
use crate::key::Key;
use crate::memory::{PAGE_BYTES, Value, prefetch};
use crate::prefetch::PREFETCH_BATCH;
use crate::shards::Shards;
use crate::table::{Header, Layout};
use crate::time::Now;

/// Once this part of memory's worth has found no room, the file is more than a tight fit.
const TOLERATED_LOSS: usize = 128;

/// Makes room during a load by compressing.
///
/// At first it passes over hot values and over families that shrink badly, as a running server does.
/// But time stands still once nothing fits, so no value would cool and no family get another try.
pub struct Squeezer<'a> {
    shards: &'a Shards,
    /// Does a little compression, and is false if there was none to do.
    compress: &'a (dyn Fn() -> bool + Sync),
    lost_bytes: AtomicUsize,
}

impl<'a> Squeezer<'a> {
    pub fn new(shards: &'a Shards, compress: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { shards, compress, lost_bytes: 0.into() }
    }

    /// `lost_bytes` have found no room since the caller's last call.
    fn make_room(&self, lost_bytes: usize) {
        let tolerated = self.shards.pool.limit() * PAGE_BYTES / TOLERATED_LOSS;
        let before = self.lost_bytes.fetch_add(lost_bytes, Relaxed);
        if (before..before + lost_bytes).contains(&tolerated) {
            self.insist(true);
        }
        while self.shards.pool.is_nearly_full() && (self.compress)() {}
    }

    pub fn insist(&self, on: bool) {
        self.shards.each().for_each(|mut shard| shard.table.insist_on_compressing(on));
    }
}

/// Stores the items that there is room for. With `evictions`, those within a reserve make room.
pub fn restore(
    batches: impl Iterator<Item = Batch>,
    shards: &Shards,
    evictions: bool,
    now: Now,
    squeezer: Option<&Squeezer>,
) {
    let (mut offered_bytes, mut lost_bytes) = (0, 0);
    for batch in batches {
        let mut bytes = &batch.bytes[..];
        for group in batch.items.chunks(PREFETCH_BATCH) {
            let bucket = |saved: &Saved| shards.bucket_address(&Key::hashed(&[], saved.hash));
            group.iter().map(bucket).for_each(prefetch);
            for saved in group {
                let own;
                (own, bytes) = bytes.split_at(saved.key_len + saved.value_len);
                let (key, value) = own.split_at(saved.key_len);
                if !insert(saved, Key::hashed(key, saved.hash), value, shards, evictions, now) {
                    lost_bytes += Header::BYTES + own.len();
                }
                offered_bytes += Header::BYTES + own.len();
                if offered_bytes >= PAGE_BYTES {
                    while shards.pool.restock() {}
                    squeezer.inspect(|it| it.make_room(lost_bytes));
                    (offered_bytes, lost_bytes) = (0, 0);
                }
            }
        }
    }
}

/// False if the cache had no room. An item that its family's cap leaves out needs none.
fn insert(
    saved: &Saved,
    key: Key,
    value: &[u8],
    shards: &Shards,
    evictions: bool,
    now: Now,
) -> bool {
    let (layout, quotas) =
        (Layout::of(key.bytes.len(), saved.flags, value.len()), &shards.market.quotas);
    shards.operate(key, now, |shard| {
        let (mut header, family) = (saved.header, shard.classifier.classify(key.bytes));
        if !quotas.has_room(family, (Header::BYTES + key.bytes.len() + value.len()) as u64) {
            return true;
        }
        header.set_family(family);
        let table = &mut shard.table;
        let has_room = (table.shortfall(key.hash, layout) == 0
            || (evictions && quotas.protects(family)))
            && table.reserve(key.hash, layout);
        (has_room && table.find(key).is_none())
            .then(|| Value::copy_of(value, saved.flags, &shards.pool))
            .flatten()
            .map(|mut value| table.insert(key, &mut header, &mut value))
            .is_some()
    })
}
