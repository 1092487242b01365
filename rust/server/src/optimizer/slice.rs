//! Background work gives its core away often, in case a worker is waiting for it.

use std::thread;
use std::time::{Duration, Instant};

/// The scheduler would let it run for milliseconds. Much less than this starves it on a shared core.
const LENGTH: Duration = Duration::from_micros(250);

/// The time since a thread last gave way.
pub struct TimeSlice(Instant);

impl TimeSlice {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    /// To be called with no lock held.
    pub fn yield_if_spent(&mut self) {
        if self.0.elapsed() >= LENGTH {
            thread::yield_now();
            *self = Self::start();
        }
    }
}
