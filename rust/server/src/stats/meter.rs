//! Counters, a set for each thread, so that counting shares no cache line and takes no lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrayvec::ArrayVec;
use memglass_journal::{MAX_KEY_LEN, WriterId};
use memglass_store::{CLASS_COUNT, Class};
use parking_lot::Mutex;

use super::sampler::{self, Sampler};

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

const GENERAL: usize = Count::AcceptPauseMicros as usize + 1;
const PER_CLASS: usize = ClassCount::CasBadValue as usize + 1;
const SLOTS: usize = GENERAL + CLASS_COUNT * PER_CLASS;

fn slot(class: Class, count: ClassCount) -> usize {
    GENERAL + class.index() * PER_CLASS + count as usize
}

type SampledKey = ArrayVec<u8, MAX_KEY_LEN>;

/// Written by one thread, and read by any.
#[repr(align(128))]
pub struct Meter {
    slots: [AtomicU64; SLOTS],
    keys: Sampler<SampledKey>,
    writers: Sampler<WriterId>,
}

impl Meter {
    fn new() -> Self {
        Self {
            slots: [const { AtomicU64::new(0) }; SLOTS],
            keys: Sampler::new(),
            writers: Sampler::new(),
        }
    }

    #[inline]
    pub fn count(&self, count: Count) {
        self.add(count, 1);
    }

    #[inline]
    pub fn add(&self, count: Count, amount: usize) {
        self.raise(count as usize, amount);
    }

    #[inline]
    pub fn count_in(&self, class: Class, count: ClassCount) {
        self.raise(slot(class, count), 1);
    }

    #[inline]
    pub fn sample_key(&self, key: &[u8]) {
        self.keys.offer(|| key.iter().copied().collect());
    }

    #[inline]
    pub fn sample_writer(&self, writer: WriterId) {
        self.writers.offer(|| writer);
    }

    /// With one writer, a load and a store do, and cost far less than an atomic addition.
    #[inline]
    fn raise(&self, slot: usize, amount: usize) {
        let counter = &self.slots[slot];
        counter.store(counter.load(Relaxed) + amount as u64, Relaxed);
    }
}

pub struct Meters {
    /// The workers', then the acceptor's.
    all: Box<[Meter]>,
    /// A reset cannot write to the meters, so it notes what to subtract.
    at_reset: Mutex<[u64; SLOTS]>,
}

pub struct Totals([u64; SLOTS]);

impl Meters {
    pub fn new(workers: usize) -> Self {
        Self {
            all: (0..=workers).map(|_| Meter::new()).collect(),
            at_reset: Mutex::new([0; SLOTS]),
        }
    }

    pub fn of_worker(&self, number: usize) -> &Meter {
        &self.all[number]
    }

    pub fn of_acceptor(&self) -> &Meter {
        &self.all[self.all.len() - 1]
    }

    pub fn totals(&self) -> Totals {
        let at_reset = self.at_reset.lock();
        Totals(std::array::from_fn(|slot| self.sum(slot) - at_reset[slot]))
    }

    pub fn reset(&self) {
        let mut at_reset = self.at_reset.lock();
        *at_reset = std::array::from_fn(|slot| self.sum(slot));
    }

    /// With their requests a second, busiest first.
    pub fn hot_keys(&self) -> Vec<(SampledKey, f64)> {
        sampler::busiest(self.all.iter().map(|meter| &meter.keys))
    }

    pub fn busy_writers(&self) -> Vec<(WriterId, f64)> {
        sampler::busiest(self.all.iter().map(|meter| &meter.writers))
    }

    pub fn age_samples(&self) {
        for meter in &self.all {
            meter.keys.age();
            meter.writers.age();
        }
    }

    fn sum(&self, slot: usize) -> u64 {
        self.all.iter().map(|meter| meter.slots[slot].load(Relaxed)).sum()
    }
}

impl Totals {
    pub fn of(&self, count: Count) -> u64 {
        self.0[count as usize]
    }

    pub fn in_class(&self, class: Class, count: ClassCount) -> u64 {
        self.0[slot(class, count)]
    }

    pub fn in_all(&self, count: ClassCount) -> u64 {
        Class::all().map(|class| self.in_class(class, count)).sum()
    }
}
