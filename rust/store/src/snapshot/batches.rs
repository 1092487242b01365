//! A snapshot's items on their way from the thread that reads the file to those that store them.

use std::sync::mpsc::SyncSender;

use memglass_engine::{Header, Lines};

/// About this much is gathered for each shard.
const BATCH_BYTES: usize = 32 << 10;

/// An item whose key and value lie in a batch's bytes.
pub struct Saved {
    pub header: Header,
    pub flags: u32,
    pub hash: u64,
    pub key_len: usize,
    pub value_len: usize,
}

/// Items of one shard, whose tables then stay in the processor's cache.
#[derive(Default)]
pub struct Batch {
    pub items: Vec<Saved>,
    /// Each item's key and value, in order.
    pub bytes: Vec<u8>,
}

/// What goes to one storing thread: a batch for each of its shards. They are sent together, once
/// they are large enough in all, which bounds the memory in transit whatever the size of a value.
pub struct Lane {
    queue: SyncSender<Vec<Batch>>,
    batches: Vec<Batch>,
    bytes: usize,
}

impl Lane {
    pub fn new(queue: SyncSender<Vec<Batch>>, shards: usize) -> Self {
        Self { queue, batches: (0..shards).map(|_| Batch::default()).collect(), bytes: 0 }
    }

    /// Adds an item of the lane's shard with this number. `copy` appends its key and value.
    #[inline]
    pub fn push<E>(
        &mut self,
        shard: usize,
        saved: Saved,
        copy: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Batch { items, bytes } = &mut self.batches[shard];
        self.bytes += size_of::<Saved>() + saved.key_len + saved.value_len;
        copy(bytes)?;
        items.push(saved);
        // Another core has most likely used the memory ahead last.
        for end in [items.as_ptr_range().end.cast(), bytes.as_ptr_range().end] {
            Lines { start: end, count: 3 }.after_first().prefetch();
        }
        if self.bytes >= BATCH_BYTES * self.batches.len() {
            self.send();
        }
        Ok(())
    }

    /// Waits while the queue is full.
    pub fn send(&mut self) {
        let empty = |like: &Batch| Batch {
            items: Vec::with_capacity(like.items.len() * 5 / 4),
            bytes: Vec::with_capacity((like.bytes.len() * 5 / 4).min(2 * BATCH_BYTES)),
        };
        let empties = self.batches.iter().map(empty).collect();
        self.queue.send(std::mem::replace(&mut self.batches, empties)).expect("a loader panicked");
        self.bytes = 0;
    }
}
