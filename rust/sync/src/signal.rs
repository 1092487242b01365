//! How a request wakes a background thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::locks::{Condvar, Mutex};

/// A flag that one thread waits for.
#[derive(Default)]
pub struct Signal {
    raised: AtomicBool,
    waiting: Mutex<()>,
    changed: Condvar,
}

impl Signal {
    /// Ends the current wait, or else the next. It only reads, if the signal is up already.
    #[inline]
    pub fn raise(&self) {
        if !self.raised.load(Relaxed) {
            let _waiting = self.waiting.lock();
            self.raised.store(true, Relaxed);
            self.changed.notify_one();
        }
    }

    /// Returns once it is up, or after `timeout`, and lowers it.
    pub fn wait(&self, timeout: Duration) {
        let _waiting =
            self.changed.wait_while(self.waiting.lock(), timeout, |()| !self.raised.load(Relaxed));
        self.raised.store(false, Relaxed);
    }
}
