//! What must hold of a shard between any two operations.

use std::collections::HashSet;

use super::{Queue, Shard};
use crate::memory::{Class, Handle, Mark};
use crate::store::{Key, Store};

impl Store {
    pub(crate) fn check_invariants(&self) {
        let shards = self.lock_all();
        shards.iter().for_each(|shard| shard.check_invariants());
        let pages = shards.iter().map(|shard| shard.slabs.page_count() + shard.index.page_count());
        assert_eq!(pages.sum::<usize>(), self.pool.pages_in_use(), "a page is lost");
    }
}

impl Shard {
    fn check_invariants(&self) {
        assert!(self.slabs.spare.is_empty() && self.pinned == Handle::NONE);
        let heads: Vec<_> =
            [Queue::Probation, Queue::Protected].map(|queue| self.walk(queue)).concat();
        let items = || heads.iter().map(|&head| self.slabs.item(head));

        let mut keys = HashSet::new();
        for (&head, item) in heads.iter().zip(items()) {
            let key = Key { bytes: item.key(), hash: self.hash_of(head), will_change: false };
            assert!(keys.insert(key.bytes), "a key is there twice");
            assert_eq!(self.find(key), Some(head), "the index has lost an item");
            assert_eq!(item.value_pieces().map(<[u8]>::len).sum::<usize>(), item.value_len());
        }
        assert_eq!(self.index.len(), heads.len(), "the index has an entry too many");

        let footprint: usize = items().map(|item| item.layout().footprint()).sum();
        let used = |class: Class| {
            let chunks = self.slabs.pages_in(class) * class.chunks_per_page();
            (chunks - self.slabs.free_chunks(class)) * class.chunk_bytes()
        };
        assert_eq!(footprint, self.queues.bytes());
        assert_eq!(footprint, Class::all().map(used).sum::<usize>(), "a chunk is lost");

        let counted = || items().filter(|item| !self.is_flushed(item.header));
        assert_eq!(self.stats.sum(|class| class.items), counted().count() as u64);
        assert_eq!(
            self.stats.sum(|class| class.bytes),
            counted().map(|item| item.total_bytes() as u64).sum()
        );
    }

    /// Newest first, checking the links both ways.
    fn walk(&self, queue: Queue) -> Vec<Handle> {
        let (mut heads, mut next) = (Vec::new(), self.queues.newest_in(queue));
        while let Some(head) = next {
            let header = *self.slabs.header(head);
            assert_eq!({ header.newer }, heads.last().copied().unwrap_or(Handle::NONE));
            assert_eq!(header.is(Mark::Protected), queue == Queue::Protected);
            heads.push(head);
            next = header.older.some();
        }
        assert!(heads.last().is_none_or(|last| self.queues.oldest().any(|head| head == *last)));
        heads
    }
}
