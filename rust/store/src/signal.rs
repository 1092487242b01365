//! How a request wakes the thread that does the store's background work.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    #[cold]
    pub fn raise(&self) {
        *self.raised.lock() = true;
        self.changed.notify_one();
    }

    /// Returns once it has been raised since the last wait, or after `timeout`.
    pub fn wait(&self, timeout: Duration) {
        let mut raised = self.raised.lock();
        self.changed.wait_while_for(&mut raised, |raised| !*raised, timeout);
        *raised = false;
    }
}
