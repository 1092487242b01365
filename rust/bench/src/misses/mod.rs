//! `misses`: how often a look-aside cache sends its application to the database.

mod script;
mod trace;
mod workload;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::machine;
use crate::records::Values;
use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs};
use script::{Request, Script};
use trace::Trace;
use workload::{Sources, Workload};

const BATCH_REQUESTS: usize = 50;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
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

pub fn run(options: &Options) -> Result<()> {
    let templates = options.lineup.templates()?;
    let records = options.values.load()?;
    let sources = Sources { traces: options.trace_directory.as_deref(), records: &records };
    let mut workloads = options.workloads.clone();
    if workloads.is_empty() && options.traces.is_empty() {
        workloads.extend(Workload::value_variants().iter().filter(|it| it.check(sources).is_ok()));
    }
    workloads.iter().try_for_each(|workload| workload.check(sources))?;
    let traces: Vec<_> = options.traces.iter().map(Trace::load).collect::<Result<_>>()?;
    let mut scripts =
        workloads.iter().map(|it| it.script(sources)).chain(traces.into_iter().map(Ok));

    let mut table = Table::new(
        2,
        [
            "Workload",
            "Server",
            "-m",
            "Reads",
            "Miss ratio",
            "Bytes missed",
            "MB missed",
            "Sets refused",
            "Peak MiB",
        ],
    );
    let outcome = scripts.try_for_each(|script| {
        let script = script?;
        let memory_mib = options.memory.unwrap_or(script.memory_mib);
        for template in &templates {
            let server = Server::start(template, Needs::memory(memory_mib))?;
            let tally = server.measure(|it| replay(it, &script)).context(script.name.clone())?;
            let ratio = format!("{:.4}", tally.misses as f64 / tally.reads as f64);
            eprintln!("{}: {} {ratio}", script.name, template.name);
            table.push([
                script.name.clone(),
                template.name.clone(),
                memory_mib.to_string(),
                grouped(tally.reads as f64),
                ratio,
                format!("{:.4}", tally.bytes_missed as f64 / tally.bytes_read as f64),
                format!("{:.2}", tally.bytes_missed as f64 / 1e6),
                grouped(tally.refused as f64),
                grouped(machine::peak_resident_mib(server.pid())?),
            ]);
        }
        Ok(())
    });
    // A late failure should not cost what is already measured.
    print!("{table}");
    outcome
}

#[derive(Default)]
struct Tally {
    reads: usize,
    misses: usize,
    bytes_read: usize,
    bytes_missed: usize,
    refused: usize,
}

fn replay(server: &Server, script: &Script) -> Result<Tally> {
    let (mut connection, mut tally) = (server.connect()?, Tally::default());
    for requests in script.requests.chunks(BATCH_REQUESTS) {
        let answered = connection.exchange(|batch| {
            for &request in requests {
                match request {
                    Request::Read(id) => {
                        let item = (script.item)(id);
                        tally.reads += 1;
                        tally.bytes_read += item.value_bytes();
                        batch.get([item]);
                    }
                    Request::Write(id) => batch.set((script.item)(id)),
                }
            }
        })?;
        tally.refused += answered.refused();
        // An application would have stored a key after its first miss, so a repeat within the
        // batch is not another one.
        let (mut missed, mut seen) = (answered.missed().to_vec(), HashSet::new());
        missed.retain(|item| seen.insert(item.key));
        tally.misses += missed.len();
        tally.bytes_missed += missed.iter().map(|item| item.value_bytes()).sum::<usize>();
        let fills = connection.exchange(|batch| missed.iter().for_each(|&item| batch.set(item)))?;
        tally.refused += fills.refused();
    }
    Ok(tally)
}
