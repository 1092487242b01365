//! `speed`: what each key read or written costs a server in CPU time.

mod chart;
mod generator;
mod report;
mod requests;
mod site;
pub mod workload;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::machine::Cores;
use crate::records::Records;
use crate::server::Server;
use crate::table::grouped;
use crate::template::{Lineup, MEMGLASS, Template};
pub use generator::{Generator, Round};
use report::{Comparison, Series};
use workload::{Selection, Workload};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    rounds: Rounds,
    /// Also draw the result in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Rounds {
    /// Rounds for each server and workload; the table gives medians
    #[arg(long, short, default_value = "5")]
    rounds: NonZeroUsize,
    /// The measured part of a round, after a warm-up of half as long
    #[arg(long, short, default_value = "2", value_parser = parse_seconds)]
    seconds: Duration,
}

pub fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn run(options: &Options) -> Result<()> {
    let templates = options.lineup.templates()?;
    let records = options.selection.records()?;
    let cores = Cores::claim()?;
    let mut comparisons = Vec::new();
    let outcome = options.selection.workloads.iter().try_for_each(|&workload| {
        let templates = entrants(&templates, workload)?;
        let comparison = compare(&templates, workload, &records, cores, &options.rounds);
        comparisons.push(comparison.context(workload.name)?);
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

/// The servers that were named, and those that put their figures in scale.
fn entrants(named: &[Template], workload: Workload) -> Result<Vec<Template>> {
    let mut templates = named.to_vec();
    if workload.has_real_values() && named[0].name == MEMGLASS {
        let mut plain = named[0].clone().with_variable("MEMGLASS_COMPRESSION", "false");
        plain.name = "compression off".into();
        templates.insert(1, plain);
    }
    if workload.has_floor() {
        let values = (workload.keys as usize).min(workload.memory_bytes() / workload.value_bytes);
        templates.push(Template::floor(workload.value_bytes, values)?);
    }
    Ok(templates)
}

fn compare(
    templates: &[Template],
    workload: Workload,
    records: &[Records],
    cores: Cores,
    options: &Rounds,
) -> Result<Comparison> {
    let mut series: Vec<_> = templates.iter().map(|template| Series::new(&template.name)).collect();
    for round in 0..options.rounds.get() {
        for turn in 0..templates.len() {
            // A different server goes first each round, so that drift favours none.
            let index = (round + turn) % templates.len();
            // A new process each time, so that no idle rival's threads share the core.
            let result = cores
                .on_server_core(|| Server::start(&templates[index], workload.needs()))?
                .measure(|server| one_round(server, workload, records, options.seconds))?;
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

fn one_round(
    server: &Server,
    workload: Workload,
    records: &[Records],
    duration: Duration,
) -> Result<Round> {
    let mut generator = Generator::connect(server, workload, records)?;
    generator.fill()?;
    generator.run(duration / 2)?;
    generator.run(duration)
}
