//! The events for one plugin or the audit log, as JSON lines.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use memglass_insight::{EventEncoder, Redaction};
use memglass_journal::{Subscriber, Writers};

const FORWARD_POLL: Duration = Duration::from_millis(20);

/// One consumer's end of its queue.
#[derive(Clone)]
pub struct Feed {
    /// The queue.
    pub subscriber: Arc<Subscriber>,
    /// Names the writers in events, even once the store is gone.
    pub writers: Arc<Writers>,
    /// The keys that this consumer is not to see.
    pub redaction: Redaction,
}

impl Feed {
    /// The next batch: how many events were missed before it, how many it has, and their lines.
    pub fn pull(&self, timeout: Duration) -> Option<(u64, u64, Vec<u8>)> {
        let batch = self.subscriber.pull(timeout)?;
        let mut lines = Vec::with_capacity(3 * batch.encoded.len());
        let names = self.writers.names();
        let mut encoder = EventEncoder::new(&names);
        for event in batch.events() {
            self.redaction.apply(event, |event| encoder.encode(event, &mut lines));
            lines.push(b'\n');
        }
        Some((batch.missed, batch.count, lines))
    }

    /// Writes each batch as its two counts and its length, in 8 bytes each, and then its lines.
    /// Returns once the queue is empty and `has_last_event`.
    pub(crate) fn forward(
        &self,
        mut pipe: impl Write,
        has_last_event: impl Fn() -> bool,
    ) -> io::Result<()> {
        loop {
            let is_complete = has_last_event();
            match self.pull(FORWARD_POLL) {
                Some((missed, count, lines)) => {
                    let head = [missed, count, lines.len() as u64].map(u64::to_le_bytes);
                    pipe.write_all(head.as_flattened())?;
                    pipe.write_all(&lines)?;
                }
                None if is_complete => return Ok(()),
                None => {}
            }
        }
    }
}
