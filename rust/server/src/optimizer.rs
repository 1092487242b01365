//! The thread that does the store's background work: learning key families, and compression.

use std::time::Duration;

use crate::shared::Shared;

/// Without a call from the store, it still looks this often.
const IDLE_POLL: Duration = Duration::from_millis(200);
/// Lets a few more requests come, so that each wake-up has a batch to work on.
const BATCHING: Duration = Duration::from_millis(2);

/// Works whenever the store has something to do, until the server stops.
pub fn run(shared: &Shared) {
    while !shared.lifetime.is_over() {
        if !shared.store.optimize(shared.clock.now()) {
            shared.store.wait_for_work(IDLE_POLL);
            shared.lifetime.wait(BATCHING);
        }
    }
}
