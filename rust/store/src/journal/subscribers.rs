//! Everyone who follows the journal, and whether writers must wait for any of them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Filter, Overflow, Subscriber};
use crate::store::Store;

#[derive(Default)]
pub struct Subscribers {
    all: Mutex<Vec<Arc<Subscriber>>>,
    congestion: Arc<AtomicUsize>,
}

impl Subscribers {
    pub fn are_congested(&self) -> bool {
        self.congestion.load(Relaxed) > 0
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
        let subscriber = Arc::new(Subscriber::new(name, filter, queue_bytes, overflow, congestion));
        self.change_subscribers(|all| all.push(subscriber.clone()));
        subscriber
    }

    pub fn unsubscribe(&self, subscriber: &Arc<Subscriber>) {
        subscriber.close();
        self.change_subscribers(|all| all.retain(|other| !Arc::ptr_eq(other, subscriber)));
    }

    /// Whoever is about to cause an event asks this first, and comes back later if so.
    #[inline]
    pub fn writers_must_wait(&self) -> bool {
        self.subscribers.are_congested() && {
            self.subscribers.all().iter().for_each(|subscriber| subscriber.cut_loose_if_stuck());
            self.subscribers.are_congested()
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
