//! One consumer's bounded queue of events.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::event::{Event, Record};
use crate::filter::Filter;

/// About 500 events: enough to spread the cost of a call into Python.
const BATCH_BYTES: usize = 64 << 10;
/// How long a part-filled batch waits for company.
const LINGER: Duration = Duration::from_millis(20);

/// What becomes of events that do not fit their queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// They wait for the consumer.
    Wait,
    /// They are lost, and counted.
    Drop,
}

/// Events that are handed over together.
#[derive(Default)]
pub struct Batch {
    /// Events lost just before these.
    pub missed: u64,
    /// How many events there are.
    pub count: u64,
    /// The events.
    pub encoded: Vec<u8>,
}

impl Batch {
    /// The events, oldest first.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        Event::all(&self.encoded)
    }
}

/// A subscriber's counters.
#[derive(Clone, Copy, Default)]
pub struct QueueStats {
    /// Events that wait for the consumer.
    pub lag: u64,
    /// Events that it has dealt with.
    pub delivered: u64,
    /// Events that it lost.
    pub missed: u64,
    /// Times that events began to wait outside the queue.
    pub waits: u64,
}

#[derive(Default)]
struct Queue {
    batches: VecDeque<Batch>,
    /// Lost since the last event that was queued.
    gap: u64,
    closed: bool,
    stats: QueueStats,
}

/// One consumer's events.
pub struct Subscriber {
    /// For stats and the log.
    pub name: String,
    filter: Filter,
    max_batches: usize,
    queue: Mutex<Queue>,
    batch_filled: Condvar,
}

impl Subscriber {
    const MIN_QUEUE_BYTES: usize = 4 * BATCH_BYTES;

    /// An empty queue of about `queue_bytes`.
    pub fn new(name: String, filter: Filter, queue_bytes: usize, _overflow: Overflow) -> Self {
        let max_batches = queue_bytes.max(Self::MIN_QUEUE_BYTES) / BATCH_BYTES;
        Self { name, filter, max_batches, queue: Mutex::default(), batch_filled: Condvar::new() }
    }

    pub(crate) fn offer(&self, record: &Record, key: &[u8], value: &[u8]) {
        if !self.filter.passes(record, key) {
            return;
        }
        let mut queue = self.queue();
        if queue.closed {
            return;
        }
        let has_room = |batch: &Batch| batch.encoded.len() + record.encoded_len() <= BATCH_BYTES;
        if queue.gap > 0 || !queue.batches.back().is_some_and(has_room) {
            if queue.batches.len() >= self.max_batches {
                queue.gap += 1;
                queue.stats.missed += 1;
                return;
            }
            self.start_batch(&mut queue);
        }
        queue.stats.lag += 1;
        if let Some(batch) = queue.batches.back_mut() {
            batch.count += 1;
            record.encode(key, value, &mut batch.encoded);
        }
    }

    fn start_batch(&self, queue: &mut Queue) {
        let missed = std::mem::take(&mut queue.gap);
        queue.batches.push_back(Batch {
            missed,
            count: 0,
            encoded: Vec::with_capacity(BATCH_BYTES),
        });
        if queue.batches.len() <= 2 {
            self.batch_filled.notify_one();
        }
    }

    /// The next batch, or `None` if none comes in time.
    pub fn pull(&self, timeout: Duration) -> Option<Batch> {
        let mut queue = self.queue();
        for (wanted, timeout) in [(1, timeout), (2, timeout.min(LINGER))] {
            let too_few = |queue: &mut Queue| {
                queue.batches.len() + 1 == wanted && queue.gap == 0 && !queue.closed
            };
            let waited = self.batch_filled.wait_timeout_while(queue, timeout, too_few);
            queue = waited.expect("another thread panicked").0;
        }
        let batch = queue.batches.pop_front().or_else(|| {
            (queue.gap > 0)
                .then(|| Batch { missed: std::mem::take(&mut queue.gap), ..Batch::default() })
        })?;
        queue.stats.lag -= batch.count;
        queue.stats.delivered += batch.count;
        Some(batch)
    }

    /// Counts events that were pulled but not dealt with.
    pub fn report_lost(&self, count: u64) {
        let stats = &mut self.queue().stats;
        stats.delivered = stats.delivered.saturating_sub(count);
        stats.missed += count;
    }

    /// Queues nothing more. What is queued can still be pulled.
    pub fn close(&self) {
        self.queue().closed = true;
        self.batch_filled.notify_all();
    }

    /// The counters as they stand.
    pub fn stats(&self) -> QueueStats {
        self.queue().stats
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("another thread panicked")
    }
}
