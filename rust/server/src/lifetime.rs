//! Whether the server has been told to stop or to rest, and how its threads hear of it.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use memglass_sync::{Condvar, Mutex};
use mio::Waker;

/// Each includes those before it. A live restart takes the first two steps, and then `renew`s.
#[derive(Clone, Copy)]
pub enum Stage {
    /// The background threads end. That can take a while, so clients are still served.
    WindingDown = 1,
    /// The acceptor ends too.
    Resting,
    Over,
}

/// The signal to stop, which any thread may give.
#[derive(Default)]
pub struct Lifetime {
    stage: AtomicU8,
    pollers: Mutex<Vec<Arc<Waker>>>,
    advanced: Condvar,
    /// The first thread's, since the others may only have found its lock poisoned.
    pub panic: OnceLock<String>,
}

impl Lifetime {
    /// Has each new stage wake this poller.
    pub fn wake_at_end(&self, poller: Arc<Waker>) {
        self.pollers.lock().push(poller);
    }

    /// Tells every thread to stop.
    pub fn end(&self) {
        self.advance_to(Stage::Over);
    }

    pub fn advance_to(&self, stage: Stage) {
        let pollers = self.pollers.lock();
        self.stage.fetch_max(stage as u8, Relaxed);
        for poller in pollers.iter() {
            let _ = poller.wake();
        }
        self.advanced.notify_all();
    }

    /// After a rest, lets threads run again. False if it is over.
    pub fn renew(&self) -> bool {
        self.stage.compare_exchange(Stage::Resting as u8, 0, Relaxed, Relaxed).is_ok()
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        self.stage.load(Relaxed) >= stage as u8
    }

    /// Whether `end` has been called.
    pub fn is_over(&self) -> bool {
        self.has_reached(Stage::Over)
    }

    /// Whether the background threads are to end.
    pub fn is_winding_down(&self) -> bool {
        self.has_reached(Stage::WindingDown)
    }

    /// Whether it ends in time.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.wait_for(Stage::Over, timeout)
    }

    /// A background thread's sleep. True if the thread is to end.
    pub fn doze(&self, timeout: Duration) -> bool {
        self.wait_for(Stage::WindingDown, timeout)
    }

    fn wait_for(&self, stage: Stage, timeout: Duration) -> bool {
        drop(self.advanced.wait_while(self.pollers.lock(), timeout, |_| !self.has_reached(stage)));
        self.has_reached(stage)
    }

    /// Once the threads have gone. A waker that is closed sooner takes its wake-up with it.
    pub fn close_wakers(&self) {
        self.pollers.lock().clear();
    }
}
