//! The options that choose what is replayed.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::script::Script;
use super::trace::Trace;
use super::workload::{Sources, Workload};
use crate::records::Values;

#[derive(clap::Args)]
pub struct Selection {
    /// Workloads, separated by commas [default: all that have their files, unless --trace is given]
    #[arg(long, short, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// Where the traces of web12, orm-busy, orm-sized and twitter are
    #[arg(long = "traces", value_name = "DIRECTORY")]
    trace_directory: Option<PathBuf>,
    #[command(flatten)]
    values: Values,
    /// Another trace to replay, or its first READS; SIZES is BYTES, LEAST-MOST or a file; repeatable
    #[arg(long = "trace", value_name = "FILE,SIZES[,READS]")]
    traces: Vec<Trace>,
    /// The memory limit in MiB [default: 64, and 32 for twitter and records]
    #[arg(long, short)]
    memory: Option<u32>,
}

impl Selection {
    /// Makes one script at a time, once it is known that all of them can be made.
    pub fn for_each(&self, mut run: impl FnMut(&Script) -> Result<()>) -> Result<()> {
        let records = self.values.load()?;
        let sources = Sources { traces: self.trace_directory.as_deref(), records: &records };
        let mut workloads = self.workloads.clone();
        if workloads.is_empty() && self.traces.is_empty() {
            workloads
                .extend(Workload::value_variants().iter().filter(|it| it.check(sources).is_ok()));
        }
        workloads.iter().try_for_each(|workload| workload.check(sources))?;
        let traces: Vec<_> = self.traces.iter().map(Trace::load).collect::<Result<_>>()?;
        let mut scripts =
            workloads.iter().map(|it| it.script(sources)).chain(traces.into_iter().map(Ok));

        scripts.try_for_each(|script| {
            let mut script = script?;
            script.memory_mib = self.memory.unwrap_or(script.memory_mib);
            run(&script).context(script.name)
        })
    }
}
