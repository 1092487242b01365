//! Where requests meet the items that are still on their way here, after a live restart or with
//! `--warm-from`. A request waits until each of its keys has arrived or is known not to come.

mod asks;
mod progress;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Poll, Waker};

use memglass_store::{Key, Store};
use memglass_sync::Mutex;

pub use progress::{Progress, Stage};

use self::asks::Asks;

/// What requests and the warming thread share.
#[derive(Default)]
pub struct Arrivals {
    are_due: AtomicBool,
    /// `None` while no request needs to wait.
    asks: Mutex<Option<Asks>>,
    /// `None` if there has been no source.
    pub progress: Mutex<Option<Progress>>,
}

impl Arrivals {
    /// Before any request is served. One turn of a session looks at up to `keys_per_turn` keys.
    pub fn begin(&self, progress: Progress, keys_per_turn: usize) {
        *self.asks.lock() = Some(Asks::new(keys_per_turn));
        *self.progress.lock() = Some(progress);
        self.are_due.store(true, Release);
    }

    /// Lets every request run on what is here.
    pub fn end(&self) {
        self.are_due.store(false, Release);
        *self.asks.lock() = None;
    }

    /// Unless this is so, a request has nothing more to do here.
    #[inline(always)]
    pub fn are_due(&self) -> bool {
        self.are_due.load(Acquire)
    }

    /// Asks the source for those of the keys that have no item here, unless it has answered
    /// already. If the request must wait, `waker` is woken with the last answer.
    pub fn poll<'k>(
        &self,
        keys: impl Iterator<Item = Key<'k>>,
        store: &Store,
        waker: &Waker,
    ) -> Poll<()> {
        let absent: Vec<_> = keys.filter(|&key| !store.holds(key)).collect();
        if absent.is_empty() {
            return Poll::Ready(());
        }
        self.asks.lock().as_mut().map_or(Poll::Ready(()), |asks| asks.poll(&absent, waker))
    }

    /// Up to `most` keys that the source has not been asked for yet, oldest first.
    pub fn take_asked(&self, most: usize) -> Vec<Box<[u8]>> {
        self.asks.lock().as_mut().map(|asks| asks.take(most)).unwrap_or_default()
    }

    /// Whatever the source has for the oldest `count` of the keys that were taken is stored now.
    pub fn answer(&self, count: usize) {
        self.asks.lock().iter_mut().for_each(|asks| asks.answer(count));
    }

    pub fn is_copying(&self) -> bool {
        self.progress.lock().as_ref().is_some_and(|progress| progress.stage == Stage::Copying)
    }

    /// Changes what `stats` reports.
    pub fn report(&self, change: impl FnOnce(&mut Progress)) {
        self.progress.lock().as_mut().map(change);
    }
}
