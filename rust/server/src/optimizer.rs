//! The thread that does the store's background work: learning key families, and compression.

use std::time::{Duration, Instant};

use crate::counters::Count;
use crate::shared::Shared;

/// Without a call from the store, it still looks this often.
const IDLE_POLL: Duration = Duration::from_millis(200);
/// Lets a few more requests come, so that each wake-up has a batch to work on.
const BATCHING: Duration = Duration::from_millis(2);

/// Works whenever the store has something to do, until the server stops.
pub fn run(shared: &Shared) {
    while !shared.lifetime.is_over() {
        let worked = shared.store.optimize(shared.clock.now()) | compress(shared);
        if !(worked || shared.store.wait_for_work(IDLE_POLL)) {
            shared.lifetime.wait(BATCHING);
        }
    }
}

fn compress(shared: &Shared) -> bool {
    let started = Instant::now();
    let worked = shared.store.compress(shared.clock.now());
    if worked {
        shared
            .meters
            .of_optimizer()
            .add(Count::CompressionNanos, started.elapsed().as_nanos() as usize);
    }
    worked
}
