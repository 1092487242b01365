//! Everyone who follows the journal, and whether writers must wait for any of them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Filter, Overflow, Subscriber};
use crate::store::Store;

/// An eviction's event is at most this many times the size of the item.
const EVENT_BYTES_PER_ITEM_BYTE: usize = 3;

/// A congested queue holds up the busy first, so that they cannot starve the others.
#[derive(Clone, Copy)]
pub enum Load {
    /// A pipeline, or a sweep.
    Busy,
    /// It has made no change yet in this turn.
    Light,
}

/// For each kind of writer, how many subscribers hold it up.
#[derive(Default)]
pub struct Congestion([AtomicUsize; 2]);

impl Congestion {
    /// A subscriber's level is the number of kinds that it holds up.
    pub fn change(&self, from: usize, to: usize) {
        (from..to).for_each(|kind| _ = self.0[kind].fetch_add(1, Relaxed));
        (to..from).for_each(|kind| _ = self.0[kind].fetch_sub(1, Relaxed));
    }

    fn holds_up(&self, load: Load) -> bool {
        self.0[load as usize].load(Relaxed) > 0
    }
}

#[derive(Default)]
pub struct Subscribers {
    all: Mutex<Vec<Arc<Subscriber>>>,
    congestion: Arc<Congestion>,
}

impl Subscribers {
    pub fn are_congested(&self) -> bool {
        self.congestion.holds_up(Load::Busy)
    }

    fn all(&self) -> MutexGuard<'_, Vec<Arc<Subscriber>>> {
        self.all.lock().expect("another thread panicked")
    }
}

impl Store {
    pub fn subscribe(
        &self,
        name: String,
        filter: Filter,
        queue_bytes: usize,
        overflow: Overflow,
    ) -> Arc<Subscriber> {
        let congestion = self.subscribers.congestion.clone();
        let evictable = (self.config.threads * self.config.max_item_bytes).min(self.memory_bytes());
        let surge_bytes = evictable * EVENT_BYTES_PER_ITEM_BYTE;
        let subscriber =
            Arc::new(Subscriber::new(name, filter, queue_bytes, surge_bytes, overflow, congestion));
        self.change_subscribers(|all| all.push(subscriber.clone()));
        subscriber
    }

    pub fn unsubscribe(&self, subscriber: &Arc<Subscriber>) {
        subscriber.close();
        self.change_subscribers(|all| all.retain(|other| !Arc::ptr_eq(other, subscriber)));
    }

    /// Whoever is about to cause an event asks this first, and comes back later if so.
    #[inline]
    pub fn must_wait(&self, load: Load) -> bool {
        self.subscribers.are_congested() && {
            self.subscribers.all().iter().for_each(|subscriber| subscriber.cut_loose_if_stuck());
            self.subscribers.congestion.holds_up(load)
        }
    }

    fn change_subscribers(&self, change: impl FnOnce(&mut Vec<Arc<Subscriber>>)) {
        let mut all = self.subscribers.all();
        change(&mut all);
        for shard in &self.shards {
            shard.lock().journal.subscribers.clone_from(&all);
        }
    }
}
