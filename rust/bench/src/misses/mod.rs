//! `misses`: how often a look-aside cache sends its application to the database.

mod trace;
mod workload;

use std::collections::HashSet;

use anyhow::Result;
use clap::ValueEnum;

use crate::client::Connection;
use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs};
use trace::Trace;
use workload::{Request, Workload};

const BATCH_REQUESTS: usize = 50;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    /// Generated workloads, separated by commas [default: all, unless a trace is given]
    #[arg(long, short, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// An xz file of big-endian 32-bit keys to replay, or its first READS; repeatable
    #[arg(long = "trace", value_name = "FILE,VALUE_BYTES[,READS]")]
    traces: Vec<Trace>,
    /// The memory limit in MiB
    #[arg(long, short, default_value_t = 64)]
    memory: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let templates = options.lineup.templates()?;
    let traces = options.traces.iter().map(Trace::load).collect::<Result<Vec<_>>>()?;
    let workloads = match &options.workloads[..] {
        [] if traces.is_empty() => Workload::value_variants(),
        chosen => chosen,
    };
    let generated = workloads.iter().map(|workload| {
        let (name, requests) = workload.generate();
        (name.into(), requests)
    });

    let headings = ["Workload", "Server", "Reads", "Misses", "Miss ratio", "Sets refused"];
    let mut table = Table::new(2, headings);
    for (name, requests) in generated.chain(traces) {
        let reads = requests.iter().filter(|request| matches!(request, Request::Read(_))).count();
        for template in &templates {
            let tally = Server::start(template, Needs::memory(options.memory))?
                .measure(|server| replay(&mut server.connect()?, &requests))?;
            let ratio = format!("{:.4}", tally.misses as f64 / reads as f64);
            eprintln!("{name}: {} {ratio}", template.name);
            table.push([
                name.clone(),
                template.name.clone(),
                grouped(reads as f64),
                grouped(tally.misses as f64),
                ratio,
                grouped(tally.refused as f64),
            ]);
        }
    }
    print!("{table}");
    Ok(())
}

#[derive(Default)]
struct Tally {
    misses: usize,
    refused: usize,
}

fn replay(connection: &mut Connection, requests: &[Request]) -> Result<Tally> {
    let mut tally = Tally::default();
    for requests in requests.chunks(BATCH_REQUESTS) {
        let answered = connection.exchange(|batch| {
            for &request in requests {
                match request {
                    Request::Read(item) => batch.get([item]),
                    Request::Write(item) => batch.set(item),
                }
            }
        })?;
        tally.refused += answered.refused();
        // An application would have stored a key after its first miss, so a repeat within the
        // batch is not another one.
        let (mut missed, mut seen) = (answered.missed().to_vec(), HashSet::new());
        missed.retain(|item| seen.insert(item.id));
        tally.misses += missed.len();
        let fills = connection.exchange(|batch| missed.iter().for_each(|&item| batch.set(item)))?;
        tally.refused += fills.refused();
    }
    Ok(tally)
}
