//! The thread for the store's background work, and for the tasks that requests wait for.

mod compressors;
mod slice;

use std::fmt::Arguments;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use memglass_insight as insight;
use memglass_protocol::{error, reply};
use memglass_store::Now;
use memglass_sync::panic_message;

use self::compressors::Compressors;
use self::slice::TimeSlice;
use crate::certificates::Certificates;
use crate::log::Level;
use crate::settings::SettingsError::NoTls;
use crate::shared::Shared;
use crate::tasks::{Request, Task};
use crate::{memory_limit, reports, stats};

/// Without a call from the store, it still looks this often.
const IDLE_POLL: Duration = Duration::from_millis(200);
/// Lets a few more requests come, so that each wake-up has a batch to work on.
const BATCHING: Duration = Duration::from_millis(2);
const REPORT_FAILED: &[u8] = b"SERVER_ERROR this report has failed; see the server's log\r\n";

/// Works whenever there is something to do, until the server stops.
pub fn run(shared: &Shared) {
    let (compressors, mut slice) = (Compressors::new(shared), TimeSlice::start());
    thread::scope(|scope| {
        while !shared.lifetime.is_winding_down() {
            let now = || shared.clock.now();
            let worked =
                run_task(shared, now) | shared.store.optimize(now()) | compressors.step(scope);
            if let Some(failure) = shared.store.take_failure() {
                shared.log.write(Level::Warning, format_args!("{failure}"));
            }
            if worked {
                slice.yield_if_spent();
            } else {
                if !shared.store.wait_for_work(IDLE_POLL) {
                    shared.lifetime.doze(BATCHING);
                }
                slice = TimeSlice::start();
            }
        }
    });
}

/// Runs the oldest task. False if there is none.
pub fn run_task(shared: &Shared, now: impl FnOnce() -> Now) -> bool {
    shared.tasks.answer_oldest(|request| answer(request, shared, now()))
}

fn answer(Request { task, style, asker }: Request, shared: &Shared, now: Now) -> Vec<u8> {
    let (store, mut answer) = (&shared.store, Vec::new());
    let (out, view) = (&mut answer, &store.view(asker));
    let confirm = |out: &mut _, deed: Arguments| {
        shared.log.verbose(1, format_args!("a client {deed}"));
        reply::line(out, style, "OK");
    };
    match task {
        Task::Doctor { seconds } => report(out, shared, now, |out| {
            let (clients, _) = shared.failures.clients(store, &shared.writer_table.read());
            reports::write(out, "FINDING", insight::doctor(store, view, clients, seconds, now))
        }),
        Task::Top => report(out, shared, now, |out| {
            reports::write(out, "TOP", [insight::top(store, view, &shared.meters.busiest(), now)])
        }),
        Task::Keys => report(out, shared, now, |out| {
            reports::write(out, "FAMILY", insight::keys(store, view, now))
        }),
        Task::Sample => report(out, shared, now, |out| {
            reports::write(
                out,
                "REQUEST",
                insight::sample(store, view, shared.meters.recent(), now),
            )
        }),
        Task::Size => report(out, shared, now, |out| match insight::size(store) {
            Some(size) => reports::write(out, "SIZE", [size]),
            None => out.extend_from_slice(REPORT_FAILED),
        }),
        Task::ResetStats => {
            stats::reset(shared, now);
            reply::line(out, style, "RESET");
        }
        Task::SetMemoryLimit(bytes) => match memory_limit::set(shared, bytes, "a client", now) {
            Ok(()) => reply::line(out, style, "OK"),
            Err(_) => reply::line(out, style, error::MEMLIMIT_OUT_OF_BOUNDS.line),
        },
        Task::RefreshCertificates => {
            match shared.certificates.as_ref().map_or(Err(NoTls), Certificates::refresh) {
                Ok(()) => confirm(out, format_args!("had the TLS files read again")),
                Err(error) => reply::line(out, style, &format!("SERVER_ERROR {error}")),
            }
        }
    }
    answer
}

/// A report only reads, so its failure leaves nothing half changed.
fn report(out: &mut Vec<u8>, shared: &Shared, now: Now, write: impl FnOnce(&mut Vec<u8>)) {
    shared.store.catch_up(now);
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| write(out))) {
        shared
            .log
            .write(Level::Warning, format_args!("a report has failed: {}", panic_message(&*panic)));
        *out = REPORT_FAILED.into();
    }
}
