//! A read-only copy of a hot item, which any thread may read without its shard's lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use memglass_sync::Striped;

use super::handle::Handle;
use super::item::Item;

/// Its hits are counted on this many cache lines, so that threads seldom share one.
const STRIPES: usize = 32;

pub struct Replica {
    chunk: Box<[u8]>,
    is_current: AtomicBool,
    hits: Striped<AtomicU64, STRIPES>,
}

impl Replica {
    #[inline]
    pub fn item(&self) -> Item<'_> {
        Item::in_copy(&self.chunk)
    }

    /// False from before any change to the item is answered.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.is_current.load(Acquire)
    }

    #[inline]
    pub fn count_hit(&self) {
        self.hits.own().fetch_add(1, Relaxed);
    }

    /// The hits since the last call.
    pub fn take_hits(&self) -> u64 {
        self.hits
            .iter()
            .filter(|stripe| stripe.load(Relaxed) > 0)
            .map(|stripe| stripe.swap(0, Relaxed))
            .sum()
    }
}

/// A table's promise that an item is still as its replica shows it. Dropping it ends the promise.
pub struct Lease {
    pub head: Handle,
    pub replica: Arc<Replica>,
}

impl Lease {
    /// `None` unless the item is plain and in one piece.
    pub fn of(head: Handle, item: Item) -> Option<Self> {
        let replica = Replica {
            chunk: item.copy_of_chunk()?,
            is_current: true.into(),
            hits: Default::default(),
        };
        Some(Self { head, replica: Arc::new(replica) })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.replica.is_current.store(false, Release);
    }
}
