//! The threads that compress: the optimizer, and helpers for as long as it cannot keep up.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope};
use std::time::Instant;

use super::slice::TimeSlice;
use crate::counters::Count;
use crate::shared::Shared;

/// After so many steps without a rest, it is behind.
const STEPS_BEHIND: usize = 256;

pub struct Compressors<'a> {
    shared: &'a Shared,
    /// How many more helpers may start.
    vacancies: AtomicUsize,
    steps_in_a_row: AtomicUsize,
    /// Time that has not been counted yet, since only the optimizer may write to its meter.
    nanos: AtomicUsize,
}

impl<'a> Compressors<'a> {
    /// A value takes about as long to compress as its request to serve, so there may be one for each
    /// worker. They leave a core to the workers.
    pub fn new(shared: &'a Shared) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let vacancies = shared.store.config().threads.min(cores - 1).saturating_sub(1).into();
        Self { shared, vacancies, steps_in_a_row: 0.into(), nanos: 0.into() }
    }

    /// The optimizer's turn. False if there was nothing to do.
    pub fn step<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> bool {
        let worked = self.compress();
        self.shared.meters.of_optimizer().add(Count::CompressionNanos, self.nanos.swap(0, Relaxed));
        let steps = if worked { self.steps_in_a_row.load(Relaxed) + 1 } else { 0 };
        self.steps_in_a_row.store(steps % STEPS_BEHIND, Relaxed);
        if steps == STEPS_BEHIND && self.vacancies.load(Relaxed) > 0 {
            self.vacancies.fetch_sub(1, Relaxed);
            // If the system has no thread to give, that place stays empty.
            let _ = thread::Builder::new()
                .name("compressor".into())
                .spawn_scoped(scope, || self.help());
        }
        worked
    }

    fn help(&self) {
        let mut slice = TimeSlice::start();
        while !self.shared.lifetime.is_winding_down() && self.compress() {
            slice.yield_if_spent();
        }
        self.vacancies.fetch_add(1, Relaxed);
    }

    fn compress(&self) -> bool {
        let started = Instant::now();
        let worked = self.shared.store.compress(self.shared.clock.now());
        if worked {
            self.nanos.fetch_add(started.elapsed().as_nanos() as usize, Relaxed);
        }
        worked
    }
}
