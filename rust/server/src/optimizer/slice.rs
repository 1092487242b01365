//! A thread that compresses gives its core away often, in case a worker is waiting for it.

use std::thread;
use std::time::Duration;

/// The scheduler would let it run for milliseconds. Much less than this starves it on a shared core.
const LENGTH: Duration = Duration::from_micros(250);

/// The time that a thread has worked since it last gave way.
#[derive(Default)]
pub struct TimeSlice(Duration);

impl TimeSlice {
    /// To be called with no lock held.
    pub fn spend(&mut self, time: Duration) {
        self.0 += time;
        if self.0 >= LENGTH {
            self.0 = Duration::ZERO;
            thread::yield_now();
        }
    }
}
