//! One consumer's bounded queue of events.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::subscribers::Congestion;
use super::{Event, Filter, Record};

/// About 500 events: enough to spread the cost of a call into Python, and few enough that a slow
/// plugin still shows progress within `PATIENCE`.
const BATCH_BYTES: usize = 64 << 10;
/// How long a part-filled batch waits for company.
const LINGER: Duration = Duration::from_millis(20);
/// How long writers wait for a consumer that frees no room.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// Writers wait for room.
    Wait,
    Drop,
}

#[derive(Default)]
pub struct Batch {
    /// Events lost just before these.
    pub missed: u64,
    pub count: u64,
    pub encoded: Vec<u8>,
}

impl Batch {
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        Event::all(&self.encoded)
    }
}

#[derive(Clone, Copy, Default)]
pub struct QueueStats {
    pub lag: u64,
    pub delivered: u64,
    pub missed: u64,
    /// Times that writers began to wait.
    pub waits: u64,
    /// Times that they gave up.
    pub cuts: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    Free,
    /// Writers are waiting, and no room has been freed since this time.
    Congested(Instant),
    /// Nobody waits until the queue has been empty.
    CutLoose,
    Closed,
}

struct Queue {
    batches: VecDeque<Batch>,
    /// Lost since the last event that was queued.
    gap: u64,
    pace: Pace,
    /// As last told to `Congestion`.
    level: usize,
    stats: QueueStats,
}

pub struct Subscriber {
    pub name: String,
    filter: Filter,
    max_batches: usize,
    /// Beyond those, for what the writes under way can still evict after writers are told to wait.
    surge_batches: usize,
    /// Pipelines wait from this length on, and all writers from twice it.
    congested_at: usize,
    queue: Mutex<Queue>,
    batch_filled: Condvar,
    congestion: Arc<Congestion>,
}

impl Subscriber {
    const MIN_QUEUE_BYTES: usize = 4 * BATCH_BYTES;

    pub(super) fn new(
        name: String,
        filter: Filter,
        queue_bytes: usize,
        surge_bytes: usize,
        overflow: Overflow,
        congestion: Arc<Congestion>,
    ) -> Self {
        let max_batches = queue_bytes.max(Self::MIN_QUEUE_BYTES) / BATCH_BYTES;
        let queue = Queue {
            batches: VecDeque::new(),
            gap: 0,
            pace: Pace::Free,
            level: 0,
            stats: Default::default(),
        };
        Self {
            name,
            filter,
            max_batches,
            surge_batches: surge_bytes.div_ceil(BATCH_BYTES),
            congested_at: if overflow == Overflow::Wait { max_batches / 4 + 1 } else { usize::MAX },
            queue: Mutex::new(queue),
            batch_filled: Condvar::new(),
            congestion,
        }
    }

    pub(super) fn offer(&self, record: &Record, key: &[u8], value: &[u8]) {
        if !self.filter.passes(record, key) {
            return;
        }
        let mut queue = self.queue();
        if queue.pace == Pace::Closed {
            return;
        }
        let has_room = |batch: &Batch| batch.encoded.len() + record.encoded_len() <= BATCH_BYTES;
        if queue.gap > 0 || !queue.batches.back().is_some_and(has_room) {
            let surge =
                if matches!(queue.pace, Pace::Congested(_)) { self.surge_batches } else { 0 };
            if queue.batches.len() >= self.max_batches + surge {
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
        if queue.pace == Pace::Free && queue.batches.len() >= self.congested_at {
            queue.stats.waits += 1;
            queue.pace = Pace::Congested(Instant::now());
        }
        self.set_pace(queue, queue.pace);
    }

    /// The next batch, or `None` if none comes in time.
    pub fn pull(&self, timeout: Duration) -> Option<Batch> {
        let mut queue = self.queue();
        for (wanted, timeout) in [(1, timeout), (2, timeout.min(LINGER))] {
            let too_few = |queue: &mut Queue| {
                queue.batches.len() + 1 == wanted && queue.gap == 0 && queue.pace != Pace::Closed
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
        let pace = match queue.pace {
            Pace::Congested(_) if queue.batches.len() < self.congested_at => Pace::Free,
            Pace::Congested(_) => Pace::Congested(Instant::now()),
            Pace::CutLoose if queue.batches.is_empty() => Pace::Free,
            unchanged => unchanged,
        };
        self.set_pace(&mut queue, pace);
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
        self.set_pace(&mut self.queue(), Pace::Closed);
        self.batch_filled.notify_all();
    }

    pub fn stats(&self) -> QueueStats {
        self.queue().stats
    }

    pub(super) fn cut_loose_if_stuck(&self) {
        let mut queue = self.queue();
        if matches!(queue.pace, Pace::Congested(since) if since.elapsed() > PATIENCE) {
            queue.stats.cuts += 1;
            self.set_pace(&mut queue, Pace::CutLoose);
        }
    }

    fn set_pace(&self, queue: &mut Queue, pace: Pace) {
        let level = match pace {
            Pace::Congested(_) => (queue.batches.len() / self.congested_at).clamp(1, 2),
            _ => 0,
        };
        queue.pace = pace;
        self.congestion.change(std::mem::replace(&mut queue.level, level), level);
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("another thread panicked")
    }
}
