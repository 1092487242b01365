//! How a request wakes the thread that does the store's background work.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Signal {
    raised: AtomicBool,
    waiting: Mutex<()>,
    changed: Condvar,
}

impl Signal {
    /// It only reads, if the signal is up already.
    #[inline]
    pub fn raise(&self) {
        if !self.raised.load(Relaxed) {
            let _waiting = self.waiting.lock();
            self.raised.store(true, Relaxed);
            self.changed.notify_one();
        }
    }

    /// Returns once it is up, or after `timeout`.
    pub fn wait(&self, timeout: Duration) {
        self.changed.wait_while_for(
            &mut self.waiting.lock(),
            |()| !self.raised.load(Relaxed),
            timeout,
        );
    }

    /// Comes just before a look for work, so that any later work raises it again.
    pub fn lower(&self) {
        self.raised.store(false, Relaxed);
    }
}
