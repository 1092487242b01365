//! The thread for work that is periodic, or too slow for a worker.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use memglass_protocol::error::MEMLIMIT_OUT_OF_BOUNDS;
use memglass_store::Load;
use parking_lot::{Condvar, Mutex};

use crate::log::{Level, Throttle};
use crate::net::sys;
use crate::settings::SettingsError;
use crate::shared::Shared;

/// A quarter of the time within which expired items are promised to be gone.
const ROUND: Duration = Duration::from_millis(500);
const PLUGIN_POLL: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub enum Errand {
    SetMemoryLimit(usize),
    RefreshCertificates,
}

/// Gets the line for the client, once the errand is done.
pub type Receipt = Arc<OnceLock<String>>;

/// A connection waits for its errand, and one that leaves takes it along, so the queue is bounded.
#[derive(Default)]
pub struct Errands {
    queue: Mutex<VecDeque<(Errand, Receipt)>>,
    posted: Condvar,
}

impl Errands {
    pub fn post(&self, errand: Errand) -> Receipt {
        let receipt = Receipt::default();
        let mut queue = self.queue.lock();
        queue.retain(|(_, receipt)| Arc::strong_count(receipt) > 1);
        queue.push_back((errand, receipt.clone()));
        self.posted.notify_one();
        receipt
    }

    /// Has the housekeeper see that the server has stopped.
    pub fn interrupt(&self) {
        let _queue = self.queue.lock();
        self.posted.notify_one();
    }
}

pub fn run(shared: &Shared) {
    let (store, errands) = (&shared.store, &shared.errands);
    let mut pacing = PacingReport::default();
    // A sweep can take seconds, which an errand should not have to wait out.
    let proceed = || {
        run_errand(shared);
        wait_for_plugins(shared)
    };
    while !shared.lifetime.is_over() {
        let next_round = Instant::now() + ROUND;
        run_errand(shared);
        store.sweep(shared.clock.now(), proceed);
        store.shrink(shared.clock.now(), proceed);
        shared.meters.age_samples();
        pacing.log(shared);
        if shared.budget.take_freed() {
            sys::return_free_memory();
        }
        let idle = |queue: &mut VecDeque<_>| queue.is_empty() && !shared.lifetime.is_over();
        errands.posted.wait_while_until(&mut errands.queue.lock(), idle, next_round);
    }
    pacing.log(shared);
}

/// Returns once events may be caused, or with false once the server has stopped.
pub fn wait_for_plugins(shared: &Shared) -> bool {
    while shared.store.must_wait(Load::Busy) && !shared.lifetime.wait(PLUGIN_POLL) {}
    !shared.lifetime.is_over()
}

pub fn run_errand(shared: &Shared) {
    let Some((errand, receipt)) = shared.errands.queue.lock().pop_front() else { return };
    let result = match errand {
        Errand::SetMemoryLimit(bytes) => {
            shared.budget.note_freed();
            (shared.store.set_memory_bytes(bytes, shared.clock.now()))
                .map(|()| format!("a client set the memory limit to {} MiB", bytes >> 20))
                .map_err(|_| MEMLIMIT_OUT_OF_BOUNDS.line.to_owned())
        }
        Errand::RefreshCertificates => (shared.certificates.as_ref())
            .map_or(Err(SettingsError::NoTls), |certificates| certificates.refresh())
            .map(|()| "a client had the TLS files read again".to_owned())
            .map_err(|error| format!("SERVER_ERROR {error}")),
    };
    if let Ok(done) = &result {
        shared.log.verbose(1, format_args!("{done}"));
    }
    receipt.get_or_init(|| result.err().unwrap_or_else(|| "OK".into()));
}

/// Logs the waits that plugins cause. Their own threads log what they miss.
#[derive(Default)]
struct PacingReport {
    /// For each plugin, the waits and cuts that have been logged.
    logged: Vec<(u64, u64, Throttle)>,
}

impl PacingReport {
    fn log(&mut self, shared: &Shared) {
        let plugins = shared.plugins.lock();
        self.logged.resize_with(plugins.len(), Default::default);
        for (plugin, (waits, cuts, throttle)) in plugins.iter().zip(&mut self.logged) {
            let stats = plugin.stats();
            if (stats.waits, stats.cuts) != (*waits, *cuts) && throttle.allows() {
                let (name, waited, cut) = (&plugin.name, stats.waits - *waits, stats.cuts - *cuts);
                shared.log.write(
                    Level::Warning,
                    format_args!(
                        "{name} is behind; times that writers waited: {waited}, and gave up: {cut}"
                    ),
                );
                (*waits, *cuts) = (stats.waits, stats.cuts);
            }
        }
    }
}
