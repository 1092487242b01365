//! The thread for work that is periodic, or too slow for a worker.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use memglass_protocol::error::MEMLIMIT_OUT_OF_BOUNDS;
use parking_lot::{Condvar, Mutex};

use crate::net::sys;
use crate::settings::SettingsError;
use crate::shared::Shared;

/// A quarter of the time within which expired items are promised to be gone.
const ROUND: Duration = Duration::from_millis(500);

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
    // A sweep can take seconds, which an errand should not have to wait out.
    let proceed = || {
        run_errand(shared);
        !shared.lifetime.is_over()
    };
    while !shared.lifetime.is_over() {
        let next_round = Instant::now() + ROUND;
        run_errand(shared);
        store.sweep(shared.clock.now(), proceed);
        store.shrink(shared.clock.now(), proceed);
        shared.meters.age_samples();
        if shared.budget.take_freed() {
            sys::return_free_memory();
        }
        let idle = |queue: &mut VecDeque<_>| queue.is_empty() && !shared.lifetime.is_over();
        errands.posted.wait_while_until(&mut errands.queue.lock(), idle, next_round);
    }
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
