//! The thread that brings items in from a source: the process that a live restart has replaced, or
//! another node. It fetches the keys that requests wait for first, and copies the rest in between.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use memglass_store::Intake;

use crate::arrivals::{Progress, Stage};
use crate::log::Level;
use crate::shared::Shared;

const REPORT_INTERVAL: Duration = Duration::from_secs(5);

/// Where items come from.
pub trait Source: Send {
    /// Brings in a few items, and answers some of the keys that have been asked for. `Break` says
    /// that nothing more will come.
    fn step(&mut self, intake: &mut Intake, shared: &Shared) -> io::Result<ControlFlow<()>>;
}

/// Returns once the source has no more to give, is lost, or has been outdated by a flush.
pub fn run(shared: &Shared, mut source: Box<dyn Source>) {
    let began = Instant::now();
    let outcome = bring_in(shared, &mut *source);
    shared.arrivals.end();
    shared.scans.bar(false);
    shared.arrivals.report(|progress| {
        let Progress { source, items, .. } = &*progress;
        let summary = format!("{items} items in {:.1} s", began.elapsed().as_secs_f32());
        let (level, stage, how) = match outcome {
            Ok(how) => (Level::Info, Stage::Done, format!("{how}: {summary}")),
            Err(error) => {
                (Level::Warning, Stage::Failed, format!("failed after {summary}: {error}"))
            }
        };
        shared.log.write(level, format_args!("warming from {source} {how}"));
        progress.stage = stage;
    });
}

fn bring_in(shared: &Shared, source: &mut dyn Source) -> io::Result<&'static str> {
    let (mut intake, mut reported) = (Intake::new(&shared.store), Instant::now());
    while !intake.is_flushed() {
        if shared.lifetime.panic.get().is_some() {
            return Err(io::Error::other("the server has stopped"));
        }
        match source.step(&mut intake, shared)? {
            Break(()) => return Ok("is done"),
            Continue(()) if reported.elapsed() < REPORT_INTERVAL => {}
            Continue(()) => {
                reported = Instant::now();
                shared.arrivals.report(|progress| log_progress(shared, progress));
            }
        }
    }
    Ok("was ended by a flush")
}

fn log_progress(shared: &Shared, Progress { source, stage, items, source_items }: &Progress) {
    if *stage == Stage::Copying {
        let line = format_args!("warming from {source}: {items} of {source_items} items");
        shared.log.write(Level::Info, line);
    }
}
