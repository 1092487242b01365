//! The pending flush, and the latest ones, so that who flushed is known after the history has turned over.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memglass_engine::{Deadline, Now};
use memglass_journal::{Origin, Record};
use memglass_sync::Mutex;

const REMEMBERED: usize = 256;

pub struct Flushes {
    count: AtomicU64,
    /// When the pending flush fires, and who asked for it.
    due_ms: AtomicU64,
    requester: Mutex<Origin>,
    /// Each flush's monotonic millisecond and event, oldest first.
    latest: Mutex<VecDeque<(u64, Record)>>,
}

impl Default for Flushes {
    fn default() -> Self {
        let (count, latest) = Default::default();
        Self { count, due_ms: u64::MAX.into(), requester: Origin::NOBODY.into(), latest }
    }
}

impl Flushes {
    /// How many have fired.
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// When the pending one fires, in monotonic milliseconds.
    pub fn pending_ms(&self) -> Option<u64> {
        Some(self.due_ms.load(Relaxed)).filter(|&ms| ms != u64::MAX)
    }

    #[inline(always)]
    pub(super) fn is_due(&self, now: Now) -> bool {
        now.ms > self.due_ms.load(Relaxed)
    }

    /// Who asked for the pending one.
    pub fn requester(&self) -> Origin {
        *self.requester.lock()
    }

    pub fn schedule(&self, deadline: Deadline, requester: Origin) {
        *self.requester.lock() = requester;
        self.due_ms.store(deadline.ms().unwrap_or(u64::MAX), Relaxed);
    }

    pub fn cancel(&self) {
        self.due_ms.store(u64::MAX, Relaxed);
    }

    pub(super) fn note(&self, record: Record, now: Now) {
        let mut latest = self.latest.lock();
        if latest.len() == REMEMBERED {
            latest.pop_front();
        }
        latest.push_back((now.ms, record));
        self.count.fetch_add(1, Relaxed);
    }

    pub fn records(&self) -> Vec<Record> {
        self.latest.lock().iter().map(|&(_, record)| record).collect()
    }

    /// The flush in the second that begins at this Unix millisecond, which is all that the table of
    /// departures tells. If several writers flushed in it, none is blamed.
    pub fn in_second(&self, unix_ms: u64, now: Now) -> Option<Record> {
        let (second, latest) = (unix_ms..unix_ms + 1000, self.latest.lock());
        let within = latest.iter().filter(|(ms, _)| second.contains(&now.to_unix_ms(*ms)));
        let mut flushes = within.map(|&(_, record)| record);
        let first = flushes.next()?;
        let writer = first.origin.writer;
        flushes.all(|other| writer == { other.origin.writer }).then_some(first)
    }
}
