//! The subscribers that want reads as well as changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memglass_sync::RwLock;

use crate::event::Record;
use crate::subscriber::Subscriber;

/// Reads go straight to these, past the shards' journals: they are in no history, and need no
/// shard's lock. While there are none, its cache lines are only ever read.
#[derive(Default)]
#[repr(align(128))]
pub struct ReadFollowers {
    any: AtomicBool,
    subscribers: RwLock<Vec<Arc<Subscriber>>>,
}

impl ReadFollowers {
    /// Whether it is worth describing a read.
    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    /// Gives every later read to `subscriber`.
    pub fn subscribe(&self, subscriber: &Arc<Subscriber>) {
        self.change(|subscribers| subscribers.push(subscriber.clone()));
    }

    /// Undoes [`Self::subscribe`].
    pub fn unsubscribe(&self, subscriber: &Arc<Subscriber>) {
        self.change(|subscribers| subscribers.retain(|other| !Arc::ptr_eq(other, subscriber)));
    }

    /// Passes a read on. It gets no number.
    pub fn publish(&self, mut record: Record, key: &[u8]) {
        record.set_lengths(key, &[], false);
        for subscriber in self.subscribers.read().iter() {
            subscriber.push(&record, key, &[]);
        }
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Arc<Subscriber>>)) {
        let mut subscribers = self.subscribers.write();
        change(&mut subscribers);
        self.any.store(!subscribers.is_empty(), Relaxed);
    }
}
