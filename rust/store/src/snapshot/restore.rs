//! Putting a snapshot's items into the shards. Several threads do it, each for shards of its own.

use crate::key::Key;
use crate::memory::{Lines, PAGE_BYTES, Value};
use crate::prefetch::PREFETCH_BATCH;
use crate::shards::Shards;
use crate::table::{Header, Layout};
use crate::time::Now;

pub const BATCH_BYTES: usize = 128 << 10;

/// An item whose key and value lie in a batch's bytes.
pub struct Saved {
    pub header: Header,
    pub flags: u32,
    pub hash: u64,
    pub key_len: usize,
    pub value_len: usize,
}

#[derive(Default)]
pub struct Batch {
    pub items: Vec<Saved>,
    /// Each item's key and value, in order.
    pub bytes: Vec<u8>,
}

impl Batch {
    pub fn is_full(&self) -> bool {
        self.bytes.len() + self.items.len() * size_of::<Saved>() >= BATCH_BYTES
    }
}

/// Stores the items that there is room for without evicting, and returns their number.
/// `compress` does a little compression, and is false if there was none to do.
pub fn restore(
    batches: impl Iterator<Item = Batch>,
    shards: &Shards,
    now: Now,
    compress: &dyn Fn() -> bool,
) -> u64 {
    let (mut restored, mut bytes_since_compressing) = (0, 0);
    for batch in batches {
        let mut bytes = &batch.bytes[..];
        for group in batch.items.chunks(PREFETCH_BATCH) {
            prefetch(group, shards);
            for saved in group {
                let own;
                (own, bytes) = bytes.split_at(saved.key_len + saved.value_len);
                let (key, value) = own.split_at(saved.key_len);
                if insert(
                    saved,
                    Key { bytes: key, hash: saved.hash, will_change: true },
                    value,
                    shards,
                    now,
                ) {
                    restored += 1;
                    bytes_since_compressing += value.len();
                }
                if bytes_since_compressing >= PAGE_BYTES {
                    bytes_since_compressing = 0;
                    while shards.pool.is_nearly_full() && compress() {}
                }
            }
        }
    }
    restored
}

fn prefetch(group: &[Saved], shards: &Shards) {
    let mut lines = [Lines::NONE; PREFETCH_BATCH];
    for (line, saved) in lines.iter_mut().zip(group) {
        let key = Key { bytes: &[], hash: saved.hash, will_change: true };
        *line = shards.lock(shards.number_of(&key)).table.index_line(key.hash);
    }
    lines.into_iter().for_each(Lines::prefetch);
}

fn insert(saved: &Saved, key: Key, value: &[u8], shards: &Shards, now: Now) -> bool {
    let layout = Layout::of(key.bytes.len(), saved.flags, value.len());
    shards.with(shards.number_of(&key), now, |shard| {
        let mut header = saved.header;
        header.set_family(shard.classifier.classify(key.bytes));
        let table = &mut shard.table;
        let has_room = table.shortfall(key.hash, layout) == 0 && table.reserve(key.hash, layout);
        (has_room && table.find(key).is_none())
            .then(|| Value::copy_of(value, saved.flags, &shards.pool))
            .flatten()
            .map(|value| table.insert(key, header, value))
            .is_some()
    })
}
