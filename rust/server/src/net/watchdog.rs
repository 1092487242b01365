//! Telling a client that has stalled from one that is only slow.

use std::time::{Duration, Instant};

/// Less than this in a whole timeout is no progress, or a byte now and then would hold a buffer.
const PROGRESS_BYTES: u64 = 4 << 10;

/// What the server is waiting for the client to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    /// Send the rest of a request.
    Upload,
    /// Read its replies.
    Reading,
}

/// What was awaited at the last sign of progress, the bytes by then, and when that was.
#[derive(Default)]
pub struct Watchdog(Option<(Awaited, u64, Instant)>);

impl Watchdog {
    /// Takes what the server waits for, with the bytes so far, and returns it if it has stalled.
    pub fn check(
        &mut self,
        current: Option<(Awaited, u64)>,
        timeout: Duration,
        now: Instant,
    ) -> Option<Awaited> {
        match (current, self.0) {
            (Some((awaited, bytes)), Some((earlier, then, since)))
                if awaited == earlier
                    && (bytes.wrapping_sub(then) as i64) < PROGRESS_BYTES as i64 =>
            {
                (now - since >= timeout).then_some(awaited)
            }
            _ => {
                self.0 = current.map(|(awaited, bytes)| (awaited, bytes, now));
                None
            }
        }
    }

    /// Starts the timeout anew, if this is what it is running for.
    #[inline]
    pub fn restart(&mut self, awaited: Awaited) {
        self.0.take_if(|(watched, ..)| *watched == awaited);
    }
}
