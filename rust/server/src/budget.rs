//! The memory that all connections' buffers may hold together. docs/security.md states the sums.
//!
//! Each connection has a small allowance outside the budget, so a small request never waits.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::Waker;

use memglass_protocol::MAX_GET_LINE_BYTES;
use memglass_store::Config;
use memglass_sync::Mutex;

/// A connection's allowance in each direction.
pub const ALLOWANCE_BYTES: usize = 4 << 10;
/// Requests up to this size have a part of the budget that larger ones cannot use up.
pub const MEDIUM_BYTES: usize = 64 << 10;
/// The most that any read copies, and the most that one turn writes without reserving it first.
pub const SCRATCH_BYTES: usize = 256 << 10;

/// One worker's part of something that takes memory in each. Up to four workers have all of `most`,
/// and more share what four would have, down to an eighth each.
pub fn worker_share(most: usize, workers: usize) -> usize {
    most * 4 / workers.clamp(4, 32)
}

/// The limits, and how much of each is in use.
pub struct Budget {
    /// The measure of the other sizes.
    pub unit: usize,
    /// The longest reply to one request, give or take its few words.
    pub max_item_bytes: usize,
    /// The most that one read copies into a worker's buffer.
    pub read_bytes: usize,
    pub input: Account,
    pub output: Account,
    pub reserve: Reserve,
    freed: AtomicBool,
}

impl Budget {
    /// Sizes the budget by the cache's memory and its largest item.
    pub fn new(store: &Config) -> Self {
        let largest_request = store.max_item_bytes.max(MAX_GET_LINE_BYTES) + ALLOWANCE_BYTES;
        Self {
            unit: (store.memory_bytes / 128).clamp(8 << 20, 64 << 20),
            max_item_bytes: store.max_item_bytes,
            read_bytes: worker_share(SCRATCH_BYTES, store.threads).max(MEDIUM_BYTES),
            input: Account::default(),
            output: Account::default(),
            reserve: Reserve {
                size: largest_request,
                next_ticket: 0.into(),
                queue: Mutex::default(),
            },
            freed: AtomicBool::new(false),
        }
    }

    /// What replies may hold in all.
    pub fn output_limit(&self) -> usize {
        self.unit * 3 / 2 + self.max_item_bytes
    }

    /// What all buffers may hold together.
    pub fn limit(&self) -> usize {
        self.unit + self.reserve.size + self.output_limit()
    }

    /// What all buffers hold now, beyond their allowances.
    pub fn used(&self) -> usize {
        self.input.used() + self.output.used() + self.reserve.queue.lock().promised
    }

    /// Has the allocator asked to give memory back, soon.
    pub fn note_freed(&self) {
        self.freed.store(true, Relaxed);
    }

    /// Whether much has been freed since the last call.
    pub fn take_freed(&self) -> bool {
        let busy =
            self.input.was_busy.swap(false, Relaxed) | self.output.was_busy.swap(false, Relaxed);
        self.freed.swap(false, Relaxed) || busy
    }
}

/// Every turn reads it, but only a connection past its allowance writes to it.
#[derive(Default)]
#[repr(align(128))]
pub struct Account {
    used: AtomicUsize,
    was_busy: AtomicBool,
    /// A waiter writes this and reads `used`, and a release does the opposite. Both are `SeqCst`,
    /// so one of them sees the other.
    has_waiters: AtomicBool,
    waiters: Mutex<Waiters>,
}

/// Oldest first.
type Waiters = BTreeMap<u64, (Shortage, Waker)>;

/// Bytes that a connection can have once less than `below` of an account is in use.
#[derive(Clone, Copy)]
pub struct Shortage {
    pub bytes: usize,
    pub below: usize,
}

impl Shortage {
    /// Of bytes that must fit under `ceiling`.
    pub fn under(ceiling: usize, bytes: usize) -> Self {
        Self { bytes, below: (ceiling + 1).saturating_sub(bytes) }
    }
}

/// A connection's place among an account's waiters. Dropping it passes its chance to the next.
pub struct Waiter<'a>(&'a Account, u64);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.wake_waiters_after(|waiters| waiters.remove(&self.1));
    }
}

impl Account {
    /// Below this, what the allocator keeps is not worth asking back.
    const BUSY_BYTES: usize = 2 << 20;

    /// In bytes.
    pub fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    /// Has `waker` woken once the shortage is over, which may be at once.
    pub fn wait(&self, shortage: Shortage, waker: &Waker) -> Waiter<'_> {
        self.wake_waiters_after(|waiters| {
            let number = waiters.last_key_value().map_or(0, |(last, _)| last + 1);
            waiters.insert(number, (shortage, waker.clone()));
            Waiter(self, number)
        })
    }

    /// Wakes only as many as fit together, so that a release does not stir a whole crowd.
    #[cold]
    fn wake_waiters_after<R>(&self, change: impl FnOnce(&mut Waiters) -> R) -> R {
        let mut waiters = self.waiters.lock();
        let result = change(&mut waiters);
        self.has_waiters.store(!waiters.is_empty(), SeqCst);
        let mut used = self.used();
        for (shortage, waker) in waiters.values() {
            if used < shortage.below {
                used += shortage.bytes;
                waker.wake_by_ref();
            }
        }
        result
    }
}

/// One buffer's share of an account, returned when it is dropped.
pub struct Charge<'a> {
    account: &'a Account,
    bytes: usize,
}

impl<'a> Charge<'a> {
    /// A charge of no bytes.
    pub fn new(account: &'a Account) -> Self {
        Self { account, bytes: 0 }
    }

    /// For memory that is already held.
    #[inline]
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            let before = self.account.used.fetch_add(bytes.wrapping_sub(self.bytes), SeqCst);
            if before > Account::BUSY_BYTES {
                self.account.was_busy.store(true, Relaxed);
            }
            if bytes < self.bytes && self.account.has_waiters.load(SeqCst) {
                self.account.wake_waiters_after(|_| ());
            }
            self.bytes = bytes;
        }
    }

    /// Unless that would take the account past `ceiling`.
    pub fn try_set(&mut self, bytes: usize, ceiling: usize) -> bool {
        let changed = |used: usize| Some(used - self.bytes + bytes).filter(|&used| used <= ceiling);
        let fits = self.account.used.fetch_update(Relaxed, Relaxed, changed).is_ok();
        if fits {
            self.bytes = bytes;
        }
        fits
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Uploads that each hold a part could wait for one another for ever. So the oldest that wait are
/// promised all that they need, from memory that is kept for nothing else.
pub struct Reserve {
    size: usize,
    next_ticket: AtomicU64,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    promised: usize,
    /// What each needs, oldest first.
    waiting: BTreeMap<u64, (usize, Waker)>,
}

/// An upload's age, and its place in the queue or its promise.
pub struct Ticket<'a> {
    reserve: &'a Reserve,
    number: u64,
    waiting: bool,
    promised: usize,
}

impl Reserve {
    /// A ticket that is younger than all before it.
    pub fn ticket(&self) -> Ticket<'_> {
        let number = self.next_ticket.fetch_add(1, Relaxed);
        Ticket { reserve: self, number, waiting: false, promised: 0 }
    }
}

impl Ticket<'_> {
    /// Whether the upload has been given its share of the reserve.
    pub fn is_promised(&self) -> bool {
        self.promised > 0
    }

    /// Gets the promise if that leaves enough for every older upload, or else joins the queue.
    pub fn claim(&mut self, bytes: usize, waker: &Waker) -> bool {
        let mut queue = self.reserve.queue.lock();
        let free = (self.reserve.size - queue.promised).checked_sub(bytes);
        let mut older = queue.waiting.range(..self.number);
        self.waiting = free
            .and_then(|free| older.try_fold(free, |free, (_, need)| free.checked_sub(need.0)))
            .is_none();
        if self.waiting {
            queue.waiting.insert(self.number, (bytes, waker.clone()));
        } else {
            queue.waiting.remove(&self.number);
            queue.promised += bytes;
            self.promised = bytes;
        }
        !self.waiting
    }

    /// Gives up its place or its promise, and wakes those whose claims would now be met. It keeps its age.
    pub fn withdraw(&mut self) {
        if std::mem::take(&mut self.waiting) || self.is_promised() {
            let mut queue = self.reserve.queue.lock();
            queue.waiting.remove(&self.number);
            queue.promised -= std::mem::take(&mut self.promised);
            let mut free = self.reserve.size - queue.promised;
            for (bytes, waker) in queue.waiting.values() {
                let Some(left) = free.checked_sub(*bytes) else { break };
                free = left;
                waker.wake_by_ref();
            }
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_upload_cannot_overtake_an_older_one_that_waits() {
        let budget = Budget::new(&Config::default());
        let [mut first, mut second, mut third] = [(); 3].map(|()| budget.reserve.ticket());
        assert!(first.claim(1 << 20, Waker::noop()));
        assert!(!second.claim(MAX_GET_LINE_BYTES, Waker::noop()));
        assert!(!third.claim(1 << 20, Waker::noop()));

        drop(first);
        assert!(!third.claim(1 << 20, Waker::noop()));
        assert!(second.claim(MAX_GET_LINE_BYTES, Waker::noop()));
        drop(second);
        assert!(third.claim(1 << 20, Waker::noop()));
        drop(third);
        assert_eq!(budget.used(), 0);
    }
}
