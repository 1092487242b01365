//! What is busiest, estimated from a fixed number of samples whatever the request rate.
//!
//! A window starts by keeping every request. Each time that it fills, it drops half of its samples
//! and samples half as often from then on, so that every request has had the same chance.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const SAMPLES: usize = 1024;
const WINDOW: Duration = Duration::from_secs(5);
const REPORTED: usize = 20;

/// One thread's samples.
pub struct Sampler<T> {
    /// Requests to pass over before the next sample.
    skip: AtomicU32,
    windows: Mutex<Windows<T>>,
}

struct Windows<T> {
    samples: Vec<T>,
    /// How many requests each sample stands for.
    stride: u32,
    started: Instant,
    /// The busiest of the window before, with their estimated counts.
    earlier: Vec<(T, f64)>,
    earlier_started: Instant,
    random: fastrand::Rng,
}

impl<T: Clone + Eq + Hash> Sampler<T> {
    /// A sampler whose first window starts now.
    pub fn new() -> Self {
        let windows = Windows {
            samples: Vec::with_capacity(SAMPLES),
            stride: 1,
            started: Instant::now(),
            earlier: Vec::new(),
            earlier_started: Instant::now(),
            random: fastrand::Rng::new(),
        };
        Self { skip: AtomicU32::new(0), windows: Mutex::new(windows) }
    }

    /// Notes one request. `sample` is called only if the request is kept.
    #[inline]
    pub fn offer(&self, sample: impl FnOnce() -> T) {
        match self.skip.load(Relaxed) {
            0 => self.keep(sample()),
            skip => self.skip.store(skip - 1, Relaxed),
        }
    }

    #[cold]
    fn keep(&self, sample: T) {
        let Windows { samples, stride, random, .. } = &mut *self.windows.lock();
        samples.push(sample);
        if samples.len() == SAMPLES {
            while samples.len() > SAMPLES / 2 {
                samples.swap_remove(random.usize(..samples.len()));
            }
            *stride = (*stride * 2).min(1 << 30);
        }
        // Even gaps would keep step with a client's loop, and see only some of its keys.
        self.skip.store(random.u32(..*stride * 2 - 1), Relaxed);
    }

    /// Starts a new window, if it is time.
    pub fn age(&self) {
        let mut windows = self.windows.lock();
        if windows.started.elapsed() >= WINDOW {
            windows.earlier = largest(windows.counts(), 5 * REPORTED);
            windows.earlier_started = std::mem::replace(&mut windows.started, Instant::now());
            windows.samples.clear();
            windows.stride = 1;
            self.skip.store(0, Relaxed);
        }
    }
}

impl<T: Clone + Eq + Hash> Windows<T> {
    fn counts(&self) -> impl Iterator<Item = (T, f64)> {
        let stride = f64::from(self.stride);
        let counts = sums(self.samples.iter().map(move |sample| (sample, stride)));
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
        let sampler = Sampler::new();
        sampler.windows.lock().random.seed(1);
        for request in 1..=2_000_000_u32 {
            sampler.offer(|| if request % 4 == 0 { 0 } else { request });
        }
        let counts: Vec<_> = sampler.windows.lock().counts().collect();
        assert!(matches!(counts[..], [(0, 400_000.0..600_000.0)]), "{counts:?}");
    }
}
