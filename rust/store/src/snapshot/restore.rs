//! Putting a snapshot's items into the shards. Several threads do it, each for shards of its own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memglass_engine::{Header, Key, Now, PAGE_BYTES};

use super::batches::{Batch, Saved};
use crate::prefetch::PREFETCH_BATCH;
use crate::shards::Shards;

/// Once this part of memory's worth has found no room, the file is more than a tight fit.
const TOLERATED_LOSS: usize = 128;

/// Makes room during a load by compressing.
///
/// At first it passes over hot values and over families that shrink badly, as a running server does.
/// But time stands still once nothing fits, so no value would cool and no family get another try.
pub struct RoomMaker<'a> {
    shards: &'a Shards,
    /// Does a little compression, and is false if there was none to do.
    compress: &'a (dyn Fn() -> bool + Sync),
    lost_bytes: AtomicUsize,
}

impl<'a> RoomMaker<'a> {
    pub fn new(shards: &'a Shards, compress: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { shards, compress, lost_bytes: 0.into() }
    }

    /// `lost_bytes` have found no room since the caller's last call.
    fn make_room(&self, lost_bytes: usize) {
        let tolerated = self.shards.pool().limit() * PAGE_BYTES / TOLERATED_LOSS;
        let before = self.lost_bytes.fetch_add(lost_bytes, Relaxed);
        if (before..before + lost_bytes).contains(&tolerated) {
            insist_on_compressing(self.shards, true);
        }
        while self.shards.pool().is_nearly_full() && (self.compress)() {}
    }
}

pub fn insist_on_compressing(shards: &Shards, on: bool) {
    shards.each().for_each(|mut shard| shard.table_mut().insist_on_compressing(on));
}

/// Stores the items that there is room for. With `evictions`, those within a reserve make room,
/// and so do stubs, which keep a value for a fraction of its memory.
pub fn restore(
    batches: impl Iterator<Item = Batch>,
    shards: &Shards,
    evictions: bool,
    now: Now,
    room_maker: Option<&RoomMaker>,
) {
    let (mut read_bytes, mut lost_bytes) = (0, 0);
    for batch in batches {
        let mut bytes = &batch.bytes[..];
        for group in batch.items.chunks(PREFETCH_BATCH) {
            prefetch_buckets(group, shards);
            for saved in group {
                let own;
                (own, bytes) = bytes.split_at(saved.key_len + saved.value_len);
                let (key, value) = own.split_at(saved.key_len);
                if !insert(saved, Key::hashed(key, saved.hash), value, shards, evictions, now) {
                    lost_bytes += Header::BYTES + own.len();
                }
                read_bytes += Header::BYTES + own.len();
                if read_bytes >= PAGE_BYTES {
                    while shards.pool().restock() {}
                    room_maker.inspect(|it| it.make_room(lost_bytes));
                    (read_bytes, lost_bytes) = (0, 0);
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
    let quotas = shards.coordinator().quotas();
    shards.operate(key, now, |shard| {
        let (mut header, family) = (saved.header, shard.sight_mut().classify(key.bytes));
        header.set_family(family);
        !quotas.has_room(family, (Header::BYTES + key.bytes.len() + value.len()) as u64)
            || shard.table_mut().restore(
                key,
                header,
                saved.flags,
                value,
                evictions && (quotas.protects(family) || header.is_on_flash()),
            )
    })
}

/// They are all of one shard, and there is at least one.
fn prefetch_buckets(items: &[Saved], shards: &Shards) {
    let key = |saved: &Saved| Key::hashed(&[], saved.hash);
    let shard = shards.lock(shards.number_of(&key(&items[0])));
    items.iter().for_each(|saved| shard.table().bucket_line(&key(saved)).prefetch());
}
