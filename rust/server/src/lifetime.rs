//! Whether the server has been told to stop, and how its threads hear of it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use memglass_sync::{Condvar, Mutex};
use mio::Waker;

/// The signal to stop, which any thread may give.
#[derive(Default)]
pub struct Lifetime {
    over: AtomicBool,
    pollers: Mutex<Vec<Arc<Waker>>>,
    ended: Condvar,
    /// The first thread's, since the others may only have found its lock poisoned.
    pub panic: OnceLock<String>,
}

impl Lifetime {
    /// Has `end` wake this poller.
    pub fn wake_at_end(&self, poller: Arc<Waker>) {
        self.pollers.lock().push(poller);
    }

    /// Tells every thread to stop.
    pub fn end(&self) {
        let pollers = self.pollers.lock();
        self.over.store(true, Relaxed);
        for poller in pollers.iter() {
            let _ = poller.wake();
        }
        self.ended.notify_all();
    }

    /// Whether `end` has been called.
    pub fn is_over(&self) -> bool {
        self.over.load(Relaxed)
    }

    /// Whether it ends in time.
    pub fn wait(&self, timeout: Duration) -> bool {
        drop(self.ended.wait_while(self.pollers.lock(), timeout, |_| !self.is_over()));
        self.is_over()
    }

    /// Once the threads have gone. A waker that is closed sooner takes its wake-up with it.
    pub fn close_wakers(&self) {
        self.pollers.lock().clear();
    }
}
