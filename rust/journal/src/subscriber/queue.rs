//! One consumer's events, in order: the newest in memory, and any older ones in the spill file.

use std::collections::VecDeque;
use std::io;
use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use memglass_sync::{Condvar, Mutex};

use super::backlog::{Backlog, Spilled};
use super::batch::{BATCH_BYTES, Batch};
use super::spill_file::SpillFile;
use crate::event::Record;
use crate::filter::Filter;

const MIN_BATCHES: usize = 4;
/// How long a part-filled batch waits for company.
const LINGER: Duration = Duration::from_millis(20);

/// What becomes of events that do not fit their queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// They wait in a [`Spill`](super::Spill), while it has room.
    Wait,
    /// They are lost, and counted.
    Drop,
}

/// What has become of one subscriber's events.
#[derive(Clone, Copy, Default)]
pub struct QueueStats {
    /// Events that wait, in memory or on disk.
    pub lag: u64,
    /// Events handed to the consumer, less those that it reported lost.
    pub delivered: u64,
    /// Events that the consumer will never have.
    pub missed: u64,
    /// Times that the queue was full and events began to wait on disk.
    pub waits: u64,
    /// Its part of the spill file.
    pub spilled_bytes: u64,
}

/// All that a request touches. Its lock is never held across I/O.
#[derive(Default)]
struct Queue {
    batches: VecDeque<Batch>,
    /// Lost since the last event that was queued.
    gap: u64,
    closed: bool,
    /// Of a consumer that cannot block in `pull`.
    waker: Option<Waker>,
    /// How many events have been pulled, and how many of those before the latest `pull`.
    pulled: u64,
    finished: u64,
    stats: QueueStats,
}

impl Queue {
    fn count_as_missed(&mut self, queued: u64) {
        self.stats.lag -= queued;
        self.stats.missed += queued;
    }
}

/// A bounded queue that never holds up a publisher.
pub struct Subscriber {
    /// What logs and statistics call the consumer.
    pub name: String,
    pub(super) overflow: Overflow,
    filter: Filter,
    max_batches: usize,
    /// How many more it may hold on their way to the disk.
    transit_batches: AtomicUsize,
    queue: Mutex<Queue>,
    batch_filled: Condvar,
    /// Locked before `queue`, and held while a batch moves from there, so that none is overtaken.
    backlog: Mutex<Backlog>,
    file: OnceLock<Arc<SpillFile>>,
}

impl Subscriber {
    /// A queue of about `queue_bytes`, and at least 256 KiB, for the events that pass `filter`.
    pub fn new(name: String, filter: Filter, queue_bytes: usize, overflow: Overflow) -> Self {
        Self {
            name,
            overflow,
            filter,
            max_batches: (queue_bytes / BATCH_BYTES).max(MIN_BATCHES),
            transit_batches: AtomicUsize::new(0),
            queue: Mutex::default(),
            batch_filled: Condvar::default(),
            backlog: Mutex::default(),
            file: OnceLock::new(),
        }
    }

    /// Appends an event in memory, if the filter passes it, or counts it as missed.
    pub(crate) fn push(&self, record: &Record, key: &[u8], value: &[u8]) {
        if !self.filter.passes(record, key) {
            return;
        }
        let mut queue = self.queue.lock();
        if queue.closed {
            return;
        }
        let has_room = |batch: &Batch| batch.encoded.len() + record.encoded_len() <= BATCH_BYTES;
        if queue.gap > 0 || !queue.batches.back().is_some_and(has_room) {
            if queue.batches.len() >= self.max_batches + self.transit_batches.load(Relaxed) {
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
        let (missed, encoded) = (take(&mut queue.gap), Vec::with_capacity(BATCH_BYTES));
        queue.batches.push_back(Batch { missed, count: 0, encoded });
        if let Some(waker) = queue.waker.take() {
            waker.wake();
        } else if queue.batches.len() <= 2 {
            self.batch_filled.notify_one();
        }
        if let Some(file) = self.file.get().filter(|_| queue.batches.len() > self.max_batches) {
            file.wakeup.raise();
        }
    }

    /// The next batch, or `None` if none comes in time. It may read from the disk.
    pub fn pull(&self, timeout: Duration) -> Option<Batch> {
        self.wait_for_batch(timeout);
        let mut backlog = self.backlog.lock();
        let batch = if let Some(spilled) = backlog.pop_oldest() {
            drop(backlog);
            self.read_back(spilled)
        } else {
            let mut queue = self.queue.lock();
            let mut batch =
                queue.batches.pop_front().unwrap_or_else(|| Batch::gap(take(&mut queue.gap)));
            batch.missed += backlog.take_gap();
            batch
        };
        let Queue { stats, pulled, finished, .. } = &mut *self.queue.lock();
        (*finished, *pulled) = (*pulled, *pulled + batch.count);
        stats.lag -= batch.count;
        stats.delivered += batch.count;
        (batch.missed + batch.count > 0).then_some(batch)
    }

    /// Wakes `waker` once, as soon as there is something to pull, which may be now.
    pub fn wake_on_event(&self, waker: &Waker) {
        let mut queue = self.queue.lock();
        if queue.batches.is_empty() && queue.gap == 0 {
            queue.waker = Some(waker.clone());
        } else {
            waker.wake_by_ref();
        }
    }

    /// A backlog needs no check: spilling leaves the queue full, and it is pulled from last.
    fn wait_for_batch(&self, timeout: Duration) {
        let mut queue = self.queue.lock();
        for (too_few, timeout) in [(0, timeout), (1, timeout.min(LINGER))] {
            let keep_waiting = |queue: &mut Queue| {
                queue.batches.len() == too_few && queue.gap == 0 && !queue.closed
            };
            if !timeout.is_zero() {
                queue = self.batch_filled.wait_while(queue, timeout, keep_waiting);
            }
        }
    }

    fn read_back(&self, Spilled { missed, count, extent }: Spilled) -> Batch {
        let encoded = self.file.get().and_then(|file| file.take(extent));
        let mut queue = self.queue.lock();
        queue.stats.spilled_bytes -= BATCH_BYTES as u64;
        let Some(encoded) = encoded else {
            queue.count_as_missed(count);
            return Batch::gap(missed + count);
        };
        Batch { missed, count, encoded }
    }

    /// Counts events that were pulled but not dealt with.
    pub fn report_lost(&self, count: u64) {
        let stats = &mut self.queue.lock().stats;
        stats.delivered = stats.delivered.saturating_sub(count);
        stats.missed += count;
    }

    /// Queues nothing more. What is queued can still be pulled.
    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.batch_filled.notify_all();
    }

    /// Closes, and turns all that waits into one gap for the next `pull`. Returns its size.
    pub fn abandon(&self) -> u64 {
        self.close();
        let mut backlog = self.backlog.lock();
        while self.drop_newest_of(&mut backlog) {}
        let mut queue = self.queue.lock();
        queue.gap += backlog.take_gap();
        for batch in take(&mut queue.batches) {
            queue.gap += batch.missed + batch.count;
            queue.count_as_missed(batch.count);
        }
        queue.gap
    }

    /// The place after the newest event, for `has_finished`.
    pub fn end(&self) -> u64 {
        let queue = self.queue.lock();
        queue.pulled + queue.stats.lag
    }

    /// Whether the consumer has come back for more after the events before a place, or never will.
    pub fn has_finished(&self, place: u64) -> bool {
        let queue = self.queue.lock();
        // Some of those events may have been lost since.
        queue.closed || queue.finished >= place.min(queue.pulled + queue.stats.lag)
    }

    /// The counts as of now.
    pub fn stats(&self) -> QueueStats {
        self.queue.lock().stats
    }

    pub(super) fn spill_to(&self, file: Arc<SpillFile>) {
        assert!(self.file.set(file).is_ok(), "a queue spills to one file");
    }

    pub(super) fn allow_in_transit(&self, batches: usize) {
        self.transit_batches.store(batches, Relaxed);
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.queue.lock().batches.len() > self.max_batches
    }

    pub(super) fn spilled_batches(&self) -> u64 {
        self.stats().spilled_bytes / BATCH_BYTES as u64
    }

    /// Moves the oldest batch in memory to the file, if the queue is still overfull. After an
    /// error the batch is back in its place.
    pub(super) fn spill_oldest(&self, file: &SpillFile) -> io::Result<()> {
        let mut backlog = self.backlog.lock();
        let mut queue = self.queue.lock();
        let overfull = queue.batches.len() > self.max_batches;
        let Some(batch) = overfull.then(|| queue.batches.pop_front()).flatten() else {
            return Ok(());
        };
        drop(queue);
        let written = file.write(&batch.encoded);
        let mut queue = self.queue.lock();
        match written {
            Ok(extent) => {
                queue.stats.waits += u64::from(backlog.is_empty());
                queue.stats.spilled_bytes += BATCH_BYTES as u64;
                drop(queue);
                backlog.push(&batch, extent);
                Ok(())
            }
            Err(error) => {
                queue.batches.push_front(batch);
                Err(error)
            }
        }
    }

    /// Gives up its newest batch in the file, to make room for another subscriber's.
    pub(super) fn drop_newest_spilled(&self) -> bool {
        self.drop_newest_of(&mut self.backlog.lock())
    }

    fn drop_newest_of(&self, backlog: &mut Backlog) -> bool {
        let Some((newest, file)) = backlog.drop_newest().zip(self.file.get()) else { return false };
        file.release(newest.extent);
        let mut queue = self.queue.lock();
        queue.count_as_missed(newest.count);
        queue.stats.spilled_bytes -= BATCH_BYTES as u64;
        true
    }
}
