//! What flash has done since the start or the last reset, and its latest trouble.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use memglass_sync::Mutex;

use crate::codec::Fault;

/// The upper bounds of the histogram of reads. One more bucket has those that took longer.
pub const LATENCY_BOUNDS_US: [u64; 14] = [
    50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 200_000, 500_000,
    1_000_000,
];

#[derive(Clone, Copy)]
pub enum Count {
    Reads,
    BytesRead,
    /// From asking for each read until it was done.
    ReadMicros,
    Writes,
    BytesWritten,
    Damaged,
    ReadErrors,
    WriteErrors,
    RegionsOpened,
    /// Regions that came free, and those of them that had to lose live items for it.
    RegionsFreed,
    RegionsEvicted,
    /// Items that were written again as their region was emptied.
    Rescues,
    /// Items that were not, and their bytes.
    Evictions,
    BytesEvicted,
    /// Clients' writes that waited for room in memory, and those that gave up.
    WriteWaits,
    WriteTimeouts,
}

#[derive(Default)]
pub struct Counters {
    counts: [AtomicU64; Count::WriteTimeouts as usize + 1],
    latencies: [AtomicU64; LATENCY_BOUNDS_US.len() + 1],
    trouble: Mutex<Option<String>>,
}

impl Counters {
    pub fn get(&self, count: Count) -> u64 {
        self.counts[count as usize].load(Relaxed)
    }

    pub fn add(&self, count: Count, amount: u64) {
        self.counts[count as usize].fetch_add(amount, Relaxed);
    }

    /// How many reads fell into each bucket.
    pub fn latencies(&self) -> [u64; LATENCY_BOUNDS_US.len() + 1] {
        self.latencies.each_ref().map(|count| count.load(Relaxed))
    }

    pub(crate) fn count_read(&self, bytes: usize, latency: Duration) {
        let micros = latency.as_micros() as u64;
        self.add(Count::Reads, 1);
        self.add(Count::BytesRead, bytes as u64);
        self.add(Count::ReadMicros, micros);
        self.latencies[LATENCY_BOUNDS_US.partition_point(|&it| it < micros)].fetch_add(1, Relaxed);
    }

    /// An item has been lost to a fault. One whose stub had gone by then was no fault of the disk's.
    pub fn count_loss(&self, fault: &Fault) {
        self.add(if let Fault::Damaged = fault { Count::Damaged } else { Count::ReadErrors }, 1);
        self.report(format_args!("{fault}, so its key is now a miss"));
    }

    pub(crate) fn report(&self, trouble: impl Display) {
        self.trouble.lock().get_or_insert_with(|| trouble.to_string());
    }

    /// A line for the log about the first thing that has gone wrong since the last call.
    pub fn take_trouble(&self) -> Option<String> {
        self.trouble.lock().take()
    }

    pub fn errors(&self) -> u64 {
        [Count::Damaged, Count::ReadErrors, Count::WriteErrors].map(|it| self.get(it)).iter().sum()
    }

    pub fn reset(&self) {
        self.counts.iter().chain(&self.latencies).for_each(|count| count.store(0, Relaxed));
    }
}
