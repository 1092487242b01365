//! The thread for work that is periodic, or too slow for a worker.

use std::time::{Duration, Instant};

use memglass_protocol::error::MEMLIMIT_OUT_OF_BOUNDS;

use crate::settings::SettingsError;
use crate::shared::Shared;
use crate::sys;
use crate::tasks::Task;

/// A quarter of the time within which expired items are promised to be gone.
const ROUND: Duration = Duration::from_millis(500);

/// Sweeps, shrinks and runs tasks until the server stops.
pub fn run(shared: &Shared) {
    let store = &shared.store;
    // A sweep can take seconds, which a task should not have to wait out.
    let proceed = || {
        run_task(shared);
        !shared.lifetime.is_over()
    };
    while !shared.lifetime.is_over() {
        let next_round = Instant::now() + ROUND;
        run_task(shared);
        store.sweep(shared.clock.now(), proceed);
        store.shrink(shared.clock.now(), proceed);
        store.examine_families(shared.clock.now());
        shared.meters.age_samples();
        if shared.budget.take_freed() {
            sys::return_free_memory();
        }
        shared.tasks.wait(next_round, || shared.lifetime.is_over());
    }
}

/// Runs the oldest task, if there is one.
pub fn run_task(shared: &Shared) {
    let Some((task, reply)) = shared.tasks.pop() else { return };
    let result = match task {
        Task::SetMemoryLimit(bytes) => {
            shared.budget.note_freed();
            (shared.store.set_memory_bytes(bytes, shared.clock.now()))
                .map(|()| format!("a client set the memory limit to {} MiB", bytes >> 20))
                .map_err(|_| MEMLIMIT_OUT_OF_BOUNDS.line.to_owned())
        }
        Task::RefreshCertificates => (shared.certificates.as_ref())
            .map_or(Err(SettingsError::NoTls), |certificates| certificates.refresh())
            .map(|()| "a client had the TLS files read again".to_owned())
            .map_err(|error| format!("SERVER_ERROR {error}")),
    };
    if let Ok(done) = &result {
        shared.log.verbose(1, format_args!("{done}"));
    }
    reply.get_or_init(|| result.err().unwrap_or_else(|| "OK".into()));
}
