//! What is busiest, estimated from a fixed number of samples whatever the request rate.
//!
//! A request has a weight, such as 1 or its bytes, and its chance of being kept follows that. A
//! window starts by keeping every request. Each time that it fills, it doubles the weight that a
//! sample stands for, and thins out the lighter ones to match, so that no estimate is biased.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use memglass_sync::Mutex;

const WINDOW: Duration = Duration::from_secs(5);
const REPORTED: usize = 20;

/// One thread's samples.
pub struct Sampler<T> {
    /// The weight to pass over before the next sample.
    skip: AtomicU64,
    windows: Mutex<Windows<T>>,
}

struct Windows<T> {
    /// Each with the weight that it stands for.
    samples: Vec<(T, f64)>,
    /// The least weight that a sample stands for.
    stride: f64,
    started: Instant,
    /// The busiest of the window before, with their estimated counts.
    earlier: Vec<(T, f64)>,
    earlier_started: Instant,
    random: fastrand::Rng,
}

impl<T: Clone + Eq + Hash> Sampler<T> {
    /// A sampler whose first window starts now, and which keeps at most `capacity` samples.
    pub fn new(capacity: usize) -> Self {
        let windows = Windows {
            samples: Vec::with_capacity(capacity),
            stride: 1.0,
            started: Instant::now(),
            earlier: Vec::new(),
            earlier_started: Instant::now(),
            random: fastrand::Rng::new(),
        };
        Self { skip: AtomicU64::new(0), windows: Mutex::new(windows) }
    }

    /// Notes one request. `sample` is called only if the request is kept.
    #[inline]
    pub fn consider(&self, weight: u64, sample: impl FnOnce() -> T) {
        let skip = self.skip.load(Relaxed);
        match skip.checked_sub(weight) {
            Some(skip) => self.skip.store(skip, Relaxed),
            None => self.keep(sample, weight - skip - 1),
        }
    }

    /// The unit of weight that ended the gap stands for a stride. Those after it count as they are.
    #[cold]
    fn keep(&self, sample: impl FnOnce() -> T, overshoot: u64) {
        let Windows { samples, stride, random, .. } = &mut *self.windows.lock();
        samples.push((sample(), *stride + overshoot as f64));
        if samples.len() == samples.capacity() {
            while samples.len() > samples.capacity() / 4 * 3 {
                *stride *= 2.0;
                samples.retain(|(_, weight)| random.f64() * *stride < *weight);
                samples.iter_mut().for_each(|(_, weight)| *weight = weight.max(*stride));
            }
        }
        // Geometric gaps give every unit the same chance, and never keep step with a client's loop.
        let gap = (-random.f64()).ln_1p() / (-1.0 / *stride).ln_1p();
        self.skip.store(gap as u64, Relaxed);
    }

    /// Visits every sample that a report could still show.
    pub fn each(&self, mut visit: impl FnMut(&T)) {
        let windows = self.windows.lock();
        windows.samples.iter().chain(&windows.earlier).for_each(|(sample, _)| visit(sample));
    }

    /// Starts a new window, if it is time.
    pub fn age(&self) {
        let mut windows = self.windows.lock();
        if windows.started.elapsed() >= WINDOW {
            windows.earlier = largest(windows.counts(), 5 * REPORTED);
            windows.earlier_started = std::mem::replace(&mut windows.started, Instant::now());
            windows.samples.clear();
            windows.stride = 1.0;
            self.skip.store(0, Relaxed);
        }
    }
}

impl<T: Clone + Eq + Hash> Windows<T> {
    fn counts(&self) -> impl Iterator<Item = (T, f64)> {
        let stride = self.stride;
        let counts = sums(self.samples.iter().map(|(sample, weight)| (sample, *weight)));
        // Among many keys, some are sampled once or twice by chance alone.
        let is_evidence = move |&(_, count): &(_, f64)| stride == 1.0 || count > 2.0 * stride;
        counts.filter(is_evidence).map(|(sample, count)| (sample.clone(), count))
    }
}

/// Rates a second over all the samplers, largest first.
pub fn busiest<'a, T: Clone + Eq + Hash + 'a>(
    samplers: impl Iterator<Item = &'a Sampler<T>>,
) -> Vec<(T, f64)> {
    let mut rates = Vec::new();
    for sampler in samplers {
        let windows = sampler.windows.lock();
        let seconds = windows.earlier_started.elapsed().as_secs_f64().max(0.001);
        let counts = windows.counts().chain(windows.earlier.iter().cloned());
        rates.extend(counts.map(|(sample, count)| (sample, count / seconds)));
    }
    largest(sums(rates.into_iter()), REPORTED)
}

fn sums<T: Eq + Hash>(amounts: impl Iterator<Item = (T, f64)>) -> impl Iterator<Item = (T, f64)> {
    let mut sums = HashMap::new();
    amounts.for_each(|(sample, amount)| *sums.entry(sample).or_default() += amount);
    sums.into_iter()
}

fn largest<T>(amounts: impl Iterator<Item = (T, f64)>, count: usize) -> Vec<(T, f64)> {
    let mut amounts: Vec<_> = amounts.collect();
    amounts.sort_by(|a, b| b.1.total_cmp(&a.1));
    amounts.truncate(count);
    amounts.shrink_to_fit();
    amounts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_a_hot_key_and_reports_no_cold_one() {
        let sampler = Sampler::new(1024);
        sampler.windows.lock().random.seed(1);
        for request in 1..=2_000_000_u32 {
            sampler.consider(1, || if request % 4 == 0 { 0 } else { request });
        }
        let counts: Vec<_> = sampler.windows.lock().counts().collect();
        assert!(matches!(counts[..], [(0, 400_000.0..600_000.0)]), "{counts:?}");
    }

    #[test]
    fn weighs_a_rare_large_value_against_a_frequent_small_one() {
        let sampler = Sampler::new(1024);
        sampler.windows.lock().random.seed(1);
        for request in 0..1_000_000_u32 {
            let (key, bytes) = if request % 10_000 == 0 { (0, 800_000) } else { (1, 40) };
            sampler.consider(bytes, || key);
        }
        let bytes = largest(sampler.windows.lock().counts(), 3);
        assert!(matches!(bytes[..], [(0, 72e6..88e6), (1, 32e6..48e6)]), "{bytes:?}");
    }
}
