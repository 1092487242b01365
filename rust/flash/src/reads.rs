//! The queue that requests leave their reads in, and the memory that those may hold.
//!
//! A connection asks for a batch of values, and is woken once, when all of them are there. Batches
//! get their memory whole and in order, so none can hold a part while it waits for the rest.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::{Duration, Instant};

use memglass_engine::Stub;
use memglass_sync::{Condvar, Mutex};

use crate::buffer::BLOCK_BYTES;
use crate::codec::{Fault, Loaded};

/// A client that does not read its replies keeps memory from others for no longer than this.
const MAX_HOLD: Duration = Duration::from_secs(1);
/// A read that takes longer, once it has its memory, counts as failed.
const MAX_WAIT: Duration = Duration::from_secs(5);
/// One batch may take this part of the memory.
const BATCH_SHARE: usize = 4;

/// How far a read has come.
#[derive(Clone)]
pub enum Progress {
    Pending,
    Done(Arc<Loaded>),
    Failed(Fault),
    /// Others needed its memory, so it must be asked for again.
    Revoked,
}

struct Batch {
    reads: Box<[(Stub, Mutex<Progress>)]>,
    unfinished: AtomicUsize,
    bytes: usize,
    waker: Waker,
    asked: Instant,
    /// When it got its memory, and when its last read was done.
    admitted: OnceLock<Instant>,
    finished: OnceLock<Instant>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Arc<Batch>>,
    admitted: VecDeque<Arc<Batch>>,
    /// The reads of those that no thread has begun.
    ready: VecDeque<(Arc<Batch>, usize)>,
    held_bytes: usize,
    idle_threads: usize,
    is_closed: bool,
}

pub struct Reads {
    queue: Mutex<Queue>,
    has_work: Condvar,
    limit_bytes: usize,
}

/// A connection's claim to a batch. Dropping it frees the memory.
pub struct Ticket {
    batch: Arc<Batch>,
    reads: Arc<Reads>,
}

impl Reads {
    pub fn new(limit_bytes: usize) -> Self {
        Self { queue: Mutex::default(), has_work: Condvar::default(), limit_bytes }
    }

    /// Asks for the first of `stubs`, and for as many more as one batch has room for.
    pub fn ask(self: &Arc<Self>, stubs: impl Iterator<Item = Stub>, waker: &Waker) -> Ticket {
        let (mut reads, mut bytes) = (Vec::new(), 0);
        for stub in stubs {
            // The buffers' blocks, and their alignment.
            let cost = stub.prefix().plain_len() + 3 * BLOCK_BYTES;
            if !reads.is_empty() && bytes + cost > self.limit_bytes / BATCH_SHARE {
                break;
            }
            reads.push((stub, Mutex::new(Progress::Pending)));
            bytes += cost;
        }
        let (unfinished, waker, asked) = (reads.len().into(), waker.clone(), Instant::now());
        let (reads, (admitted, finished)) = (reads.into(), Default::default());
        let batch = Arc::new(Batch { reads, unfinished, bytes, waker, asked, admitted, finished });
        self.admit_after(|queue| queue.waiting.push_back(batch.clone()));
        Ticket { batch, reads: self.clone() }
    }

    /// The reads that are waiting, for memory or for a thread.
    pub fn backlog(&self) -> usize {
        let queue = self.queue.lock();
        queue.ready.len() + queue.waiting.iter().map(|batch| batch.reads.len()).sum::<usize>()
    }

    pub fn held_bytes(&self) -> usize {
        self.queue.lock().held_bytes
    }

    /// Whether `serve` returns, in every thread.
    pub fn set_closed(&self, is_closed: bool) {
        self.queue.lock().is_closed = is_closed;
        self.has_work.notify_all();
    }

    /// Does reads until the queue is closed.
    pub fn serve(&self, read: impl Fn(Stub, Instant) -> Result<Loaded, Fault>) {
        while let Some((batch, place)) = self.next() {
            let (stub, progress) = &batch.reads[place];
            let result = read(*stub, batch.asked);
            *progress.lock() = result.map_or_else(Progress::Failed, |it| Progress::Done(it.into()));
            if batch.unfinished.fetch_sub(1, AcqRel) == 1 {
                batch.finished.get_or_init(Instant::now);
                batch.waker.wake_by_ref();
            }
        }
    }

    fn next(&self) -> Option<(Arc<Batch>, usize)> {
        let mut queue = self.queue.lock();
        queue.idle_threads += 1;
        let is_idle = |queue: &mut Queue| queue.ready.is_empty() && !queue.is_closed;
        while is_idle(&mut queue) {
            queue = self.has_work.wait_while(queue, Duration::from_secs(3600), is_idle);
        }
        queue.idle_threads -= 1;
        if queue.is_closed { None } else { queue.ready.pop_front() }
    }

    fn admit_after(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock();
        change(&mut queue);
        let before = queue.ready.len();
        while let Some(bytes) = queue.waiting.front().map(|batch| batch.bytes) {
            if queue.held_bytes == 0 || queue.held_bytes + bytes <= self.limit_bytes {
                queue.admit_first();
            } else if !queue.revoke_one() {
                break;
            }
        }
        let threads = (queue.ready.len() - before).min(queue.idle_threads);
        drop(queue);
        (0..threads).for_each(|_| self.has_work.notify_one());
    }
}

impl Queue {
    fn admit_first(&mut self) {
        let Some(batch) = self.waiting.pop_front() else { return };
        self.held_bytes += batch.bytes;
        self.ready.extend((0..batch.reads.len()).map(|place| (batch.clone(), place)));
        batch.admitted.get_or_init(Instant::now);
        self.admitted.push_back(batch);
    }

    /// Takes the memory of a batch whose values have long been there.
    fn revoke_one(&mut self) -> bool {
        let now = Instant::now();
        let is_left =
            |batch: &Arc<Batch>| batch.finished.get().is_some_and(|&it| now > it + MAX_HOLD);
        let place = self.admitted.iter().position(is_left);
        let Some(batch) = place.and_then(|place| self.admitted.remove(place)) else { return false };
        self.held_bytes -= batch.bytes;
        batch.reads.iter().for_each(|(_, progress)| *progress.lock() = Progress::Revoked);
        true
    }

    fn withdraw(&mut self, batch: &Arc<Batch>) {
        if batch.finished.get().is_none() {
            self.waiting.retain(|other| !Arc::ptr_eq(other, batch));
            self.ready.retain(|(other, _)| !Arc::ptr_eq(other, batch));
        }
        if let Some(place) = self.admitted.iter().position(|it| Arc::ptr_eq(it, batch)) {
            self.admitted.remove(place);
            self.held_bytes -= batch.bytes;
        }
    }
}

impl Ticket {
    /// One who waits should call `insist` this often.
    pub const PATIENCE_MS: u32 = 250;

    /// What has been asked for, in order.
    pub fn stubs(&self) -> impl ExactSizeIterator<Item = Stub> {
        self.batch.reads.iter().map(|&(stub, _)| stub)
    }

    pub fn progress(&self, place: usize) -> Progress {
        self.batch.reads[place].1.lock().clone()
    }

    /// The same, for one who would otherwise wait: it looks for memory that is held for too long,
    /// and gives up on a disk that does not answer.
    pub fn insist(&self, place: usize) -> Progress {
        let is_late = self.batch.admitted.get().is_some_and(|it| it.elapsed() > MAX_WAIT);
        match self.progress(place) {
            Progress::Pending if is_late => Progress::Failed(Fault::Late),
            progress => {
                self.reads.admit_after(|_| {});
                progress
            }
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.reads.admit_after(|queue| queue.withdraw(&self.batch));
    }
}
