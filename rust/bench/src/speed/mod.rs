//! `speed`: what each key read or written costs a server in CPU time.

mod chart;
mod generator;
mod report;
mod workload;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::machine::{self, Cores};
use crate::server::Server;
use crate::table::grouped;
use crate::template::{Lineup, Needs, Template};
use generator::Generator;
use report::{Comparison, Round, Series};
use workload::Workload;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    /// Workloads, separated by commas
    #[arg(long, short, value_delimiter = ',')]
    #[arg(default_value = "single,pipelined,multiget,evicting,large")]
    workloads: Vec<Workload>,
    /// Rounds for each server and workload; the table gives medians
    #[arg(long, short, default_value = "5")]
    rounds: NonZeroUsize,
    /// The measured part of a round, after a warm-up of half as long
    #[arg(long, short, default_value = "2", value_parser = parse_seconds)]
    seconds: Duration,
    /// Also draw the result in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn run(options: &Options) -> Result<()> {
    let templates = options.lineup.templates()?;
    let cores = Cores::claim()?;
    let mut comparisons = Vec::new();
    let outcome = options.workloads.iter().try_for_each(|&workload| {
        comparisons.push(compare(&templates, workload, cores, options).context(workload.name)?);
        Ok(())
    });
    // A late failure should not cost the minutes already measured.
    if !comparisons.is_empty() {
        print!("{}", report::table(&comparisons));
        if let Some(path) = &options.chart {
            std::fs::write(path, chart::Chart(&comparisons).to_string())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    outcome
}

fn compare(
    templates: &[Template],
    workload: Workload,
    cores: Cores,
    options: &Options,
) -> Result<Comparison> {
    let templates = [templates, &[Template::floor(workload.value_bytes)?]].concat();
    let needs = Needs { memory_mib: workload.memory_mib, connections: workload.connections };
    let mut series: Vec<_> = templates.iter().map(|template| Series::new(&template.name)).collect();
    for round in 0..options.rounds.get() {
        for turn in 0..templates.len() {
            // A different server goes first each round, so that drift favours none.
            let index = (round + turn) % templates.len();
            // A new process each time, so that no idle rival's threads share the core.
            let result = cores
                .on_server_core(|| Server::start(&templates[index], needs))?
                .measure(|server| one_round(server, workload, options.seconds))?;
            eprintln!(
                "{}, round {} of {}: {} {} ns a key",
                workload.name,
                round + 1,
                options.rounds,
                templates[index].name,
                grouped(result.cpu_ns_per_key),
            );
            series[index].rounds.push(result);
        }
    }
    Ok(Comparison { workload: workload.name, series })
}

fn one_round(server: &Server, workload: Workload, duration: Duration) -> Result<Round> {
    server.connect()?.fill(workload.keys, workload.value_bytes)?;
    let mut generator = Generator::connect(server, workload)?;
    generator.run(duration / 2)?;

    let (started, cpu_before) = (Instant::now(), machine::cpu_time(server.pid())?);
    let tally = generator.run(duration)?;
    let cpu_seconds = (machine::cpu_time(server.pid())? - cpu_before).as_secs_f64();
    let seconds = started.elapsed().as_secs_f64();

    let keys = (tally.keys_read + tally.keys_written) as f64;
    Ok(Round {
        cpu_ns_per_key: cpu_seconds * 1e9 / keys,
        keys_per_second: keys / seconds,
        p99_us: tally.latency_ns.value_at_quantile(0.99) as f64 / 1e3,
        busy: cpu_seconds / seconds,
        hit_ratio: 1.0 - tally.keys_missed as f64 / tally.keys_read as f64,
        peak_resident_mib: machine::peak_resident_mib(server.pid())?,
    })
}
