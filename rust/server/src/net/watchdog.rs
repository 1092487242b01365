//! Telling a client that has stalled from one that is only slow.

use std::time::{Duration, Instant};

/// Less than this in a whole timeout is no progress, or a byte now and then would hold a buffer.
const PROGRESS_BYTES: u64 = 4 << 10;

/// What the server is waiting for the client to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    Send,
    Read,
}

#[derive(Default)]
pub struct Watchdog(Option<(Duty, u64, Instant)>);

impl Watchdog {
    /// Takes what the client owes, with its count of bytes so far. Returns a duty that is overdue.
    pub fn check(
        &mut self,
        owed: Option<(Duty, u64)>,
        timeout: Duration,
        now: Instant,
    ) -> Option<Duty> {
        match (owed, self.0) {
            (Some((duty, bytes)), Some((earlier, then, since)))
                if duty == earlier && (bytes.wrapping_sub(then) as i64) < PROGRESS_BYTES as i64 =>
            {
                (now - since >= timeout).then_some(duty)
            }
            _ => {
                self.0 = owed.map(|(duty, bytes)| (duty, bytes, now));
                None
            }
        }
    }

    /// Starts the time for this duty anew.
    #[inline]
    pub fn forgive(&mut self, duty: Duty) {
        self.0.take_if(|(watched, ..)| *watched == duty);
    }
}
