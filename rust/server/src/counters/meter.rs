//! Counters, a set for each thread, so that counting shares no cache line and takes no lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrayvec::ArrayVec;
use memglass_insight::{Access, Busiest, SampledRequest};
use memglass_journal::{MAX_KEY_LEN, WriterId};
use memglass_store::{CLASS_COUNT, Class, Key};
use memglass_sync::Mutex;

use super::recent::RecentRequests;
use super::sampler::{self, Sampler};
use crate::budget::worker_share;

/// What is counted for the whole server.
#[derive(Clone, Copy)]
pub enum Count {
    BytesRead,
    BytesWritten,
    GetMisses,
    GetExpired,
    GetFlushed,
    Inspections,
    TouchMisses,
    DeleteMisses,
    IncrMisses,
    DecrMisses,
    CasMisses,
    Flushes,
    TooLarge,
    NoMemory,
    Logins,
    FailedLogins,
    Yields,
    IdleKicks,
    StalledUploads,
    StalledReaders,
    LongLines,
    TlsErrors,
    Connections,
    RejectedConnections,
    AcceptPauses,
    AcceptPauseMicros,
    /// Time that the background thread has spent compressing.
    CompressionNanos,
}

/// Counted for each size class.
#[derive(Clone, Copy)]
pub enum ClassCount {
    GetHits,
    Sets,
    TouchHits,
    DeleteHits,
    IncrHits,
    DecrHits,
    CasHits,
    CasBadValue,
}

const GENERAL: usize = Count::CompressionNanos as usize + 1;
const PER_CLASS: usize = ClassCount::CasBadValue as usize + 1;
const SLOTS: usize = GENERAL + CLASS_COUNT * PER_CLASS;

fn slot(class: Class, count: ClassCount) -> usize {
    GENERAL + class.index() * PER_CLASS + count as usize
}

type SampledKey = ArrayVec<u8, MAX_KEY_LEN>;
/// Who sent a request, and in which monotonic millisecond.
pub type Asker = (WriterId, u64);

/// Written by one thread, and read by any.
#[repr(align(128))]
pub struct Meter {
    slots: [AtomicU64; SLOTS],
    keys: Sampler<SampledKey>,
    bytes: Sampler<SampledKey>,
    misses: Sampler<SampledKey>,
    writers: Sampler<WriterId>,
    /// What those samplers have kept, for each kind of `Access`.
    recent: [RecentRequests<SampledKey>; 4],
}

impl Meter {
    fn new(workers: usize) -> Self {
        let samples = worker_share(1024, workers);
        Self {
            slots: [const { AtomicU64::new(0) }; SLOTS],
            keys: Sampler::new(samples),
            bytes: Sampler::new(samples / 2),
            misses: Sampler::new(samples / 2),
            writers: Sampler::new(samples),
            recent: std::array::from_fn(|_| RecentRequests::new(samples / 16)),
        }
    }

    /// Adds one.
    #[inline]
    pub fn count(&self, count: Count) {
        self.add(count, 1);
    }

    /// Adds `amount`.
    #[inline]
    pub fn add(&self, count: Count, amount: usize) {
        self.raise(count as usize, amount);
    }

    /// Adds one for a size class.
    #[inline]
    pub fn count_in(&self, class: Class, count: ClassCount) {
        self.raise(slot(class, count), 1);
    }

    /// Samples a key that was read. Here and below, `asker` is called only if the request is kept.
    #[inline]
    pub fn sample_read(&self, key: Key, asker: impl FnOnce() -> Asker) {
        self.keys.consider(1, || self.remember(key, Access::Read, asker()));
    }

    /// Samples a key whose value, of this length, was read or written.
    #[inline]
    pub fn sample_bytes(&self, key: &[u8], value_len: usize) {
        self.bytes.consider(value_len as u64, || key.iter().copied().collect());
    }

    /// Samples a key that a read did not find.
    #[inline]
    pub fn sample_miss(&self, key: Key, asker: impl FnOnce() -> Asker) {
        self.misses.consider(1, || self.remember(key, Access::Miss, asker()));
    }

    /// Samples the key and the writer of a change.
    #[inline]
    pub fn sample_change(&self, key: Key, access: Access, asker: impl FnOnce() -> Asker) {
        self.keys.consider(1, || key.bytes.iter().copied().collect());
        self.writers.consider(1, || {
            let asker @ (writer, _) = asker();
            self.remember(key, access, asker);
            writer
        });
    }

    #[cold]
    fn remember(&self, key: Key, access: Access, (writer, ms): Asker) -> SampledKey {
        let (hash, key) = (key.hash(), key.bytes.iter().copied().collect::<SampledKey>());
        let request = SampledRequest { key: key.clone(), access, writer, ms };
        self.recent[access as usize].note(hash, request);
        key
    }

    /// With one writer, a load and a store do, and cost far less than an atomic addition.
    #[inline]
    fn raise(&self, slot: usize, amount: usize) {
        let counter = &self.slots[slot];
        counter.store(counter.load(Relaxed) + amount as u64, Relaxed);
    }
}

/// Every thread's meter.
pub struct Meters {
    /// The workers', then the optimizer's and the acceptor's.
    all: Box<[Meter]>,
    /// A reset cannot write to the meters, so it notes what to subtract.
    at_reset: Mutex<[u64; SLOTS]>,
}

/// The sums over all threads, since the last reset.
pub struct Totals([u64; SLOTS]);

impl Meters {
    /// A meter for each worker, and for the two other threads that count.
    pub fn new(workers: usize) -> Self {
        Self {
            all: (0..workers + 2).map(|_| Meter::new(workers)).collect(),
            at_reset: Mutex::new([0; SLOTS]),
        }
    }

    /// The meter that this worker writes to.
    pub fn of_worker(&self, number: usize) -> &Meter {
        &self.all[number]
    }

    /// The meter that the optimizer writes to.
    pub fn of_optimizer(&self) -> &Meter {
        &self.all[self.all.len() - 2]
    }

    /// The meter that the acceptor writes to.
    pub fn of_acceptor(&self) -> &Meter {
        &self.all[self.all.len() - 1]
    }

    /// Sums the meters.
    pub fn totals(&self) -> Totals {
        let at_reset = self.at_reset.lock();
        Totals(std::array::from_fn(|slot| self.sum(slot) - at_reset[slot]))
    }

    /// Starts the totals again from zero.
    pub fn reset(&self) {
        let mut at_reset = self.at_reset.lock();
        *at_reset = std::array::from_fn(|slot| self.sum(slot));
        self.all.iter().flat_map(|meter| &meter.recent).for_each(RecentRequests::clear);
    }

    /// What the samples of the last few seconds show.
    pub fn busiest(&self) -> Busiest<SampledKey> {
        let meters = || self.all.iter();
        Busiest {
            by_requests: sampler::busiest(meters().map(|meter| &meter.keys)),
            by_bytes: sampler::busiest(meters().map(|meter| &meter.bytes)),
            by_misses: sampler::busiest(meters().map(|meter| &meter.misses)),
            writers: sampler::busiest(meters().map(|meter| &meter.writers)),
        }
    }

    /// The latest sampled requests of every thread.
    pub fn recent(&self) -> Vec<SampledRequest<SampledKey>> {
        self.all.iter().flat_map(|meter| &meter.recent).flat_map(RecentRequests::all).collect()
    }

    /// Visits the writers that `busiest` or `recent` could still show.
    pub fn each_sampled_writer(&self, mut visit: impl FnMut(WriterId)) {
        self.all.iter().for_each(|meter| meter.writers.each(|&writer| visit(writer)));
        self.recent().iter().for_each(|request| visit(request.writer));
    }

    /// Lets old samples lapse. It is called at least once a second.
    pub fn age_samples(&self) {
        for meter in &self.all {
            meter.keys.age();
            meter.bytes.age();
            meter.misses.age();
            meter.writers.age();
        }
    }

    fn sum(&self, slot: usize) -> u64 {
        self.all.iter().map(|meter| meter.slots[slot].load(Relaxed)).sum()
    }
}

impl Totals {
    /// The total of a server-wide count.
    pub fn of(&self, count: Count) -> u64 {
        self.0[count as usize]
    }

    /// The total for one size class.
    pub fn in_class(&self, class: Class, count: ClassCount) -> u64 {
        self.0[slot(class, count)]
    }

    /// The total over all size classes.
    pub fn in_all(&self, count: ClassCount) -> u64 {
        Class::all().map(|class| self.in_class(class, count)).sum()
    }
}
