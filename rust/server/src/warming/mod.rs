//! The thread that brings items in from a source: the process that a live restart has replaced, or
//! another node. It fetches the keys that requests wait for first, and copies the rest in between.

mod node;
mod source;

use std::io;
use std::time::{Duration, Instant};

use memglass_store::Intake;

pub use node::Node;
pub use source::Source;

use crate::arrivals::{Progress, Stage};
use crate::log::Level;
use crate::shared::Shared;

const REPORT_INTERVAL: Duration = Duration::from_secs(5);

/// Returns once the source has no more to give, is lost, or has been outdated by a flush.
pub fn run(shared: &Shared, mut source: Box<dyn Source>) {
    let began = Instant::now();
    let outcome = bring_in(shared, &mut *source);
    shared.arrivals.end();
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
    let (mut intake, mut logged) = (Intake::new(&shared.store), (Instant::now(), Stage::Copying));
    while !intake.is_flushed() {
        if shared.lifetime.panic.get().is_some() {
            return Err(io::Error::other("the server has stopped"));
        }
        if source.step(&mut intake, shared)?.is_break() {
            return Ok("is done");
        }
        shared.arrivals.report(|progress| {
            let (Progress { source, stage, items, .. }, (time, former)) = (&*progress, logged);
            if *stage != former || (former == Stage::Copying && time.elapsed() >= REPORT_INTERVAL) {
                let (stage_name, total) = (stage.name(), progress.total());
                let line = format_args!(
                    "warming from {source}: {stage_name}, with {items} of {total} items"
                );
                shared.log.write(Level::Info, line);
                logged = (Instant::now(), *stage);
            }
        });
    }
    Ok("was ended by a flush")
}
