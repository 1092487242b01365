//! The thread for work that is periodic.

use std::time::{Duration, Instant};

use crate::shared::Shared;
use crate::sys;

/// A quarter of the time within which expired items are promised to be gone.
const ROUND: Duration = Duration::from_millis(500);

/// Sweeps and shrinks until the server stops.
pub fn run(shared: &Shared) {
    let store = &shared.store;
    let proceed = || !shared.lifetime.is_winding_down();
    while proceed() {
        let next_round = Instant::now() + ROUND;
        store.sweep(shared.clock.now(), proceed);
        store.shrink(shared.clock.now(), proceed);
        shared.meters.age_samples();
        if shared.budget.take_freed() {
            sys::return_free_memory();
        }
        shared.housekeeping.wait(next_round.saturating_duration_since(Instant::now()));
    }
}
