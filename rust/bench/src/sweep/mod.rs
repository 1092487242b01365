//! `sweep`: a short look at many sizes, protocols and transports, to find where a server loses.

mod cell;
mod chart;
mod grid;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::client;
use crate::machine::Cores;
use crate::server::Server;
use crate::speed::{Generator, parse_seconds};
use crate::spread::{median, range};
use crate::table::{Table, grouped};
use crate::template::{Lineup, Template};
use cell::{Cell, PAR};
use grid::{Case, Part};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    /// Parts, separated by commas
    #[arg(long, short, value_delimiter = ',')]
    #[arg(default_value = "text,meta,binary,tls,unix,append,incr,churn,connections")]
    parts: Vec<Part>,
    /// Value sizes, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = client::parse_value_bytes)]
    #[arg(default_value = "10,70,600,3000,17000,90000,450000,1700000,8000000")]
    value_bytes: Vec<usize>,
    /// Rounds for each server and case; the table gives medians
    #[arg(long, short, default_value = "3")]
    rounds: NonZeroUsize,
    /// The length of a round, and of the one warm-up
    #[arg(long, short, default_value = "0.15", value_parser = parse_seconds)]
    seconds: Duration,
    /// Also draw the result in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let Ok(pair) = <[Template; 2]>::try_from(options.lineup.templates()?) else {
        bail!("a sweep compares two servers: name one beside memglass");
    };
    let (cores, mut cells) = (Cores::claim()?, Vec::new());
    let mut scenes = options.parts.iter().flat_map(|part| part.scenes(&options.value_bytes));
    let outcome = scenes.try_for_each(|cases| {
        let start =
            |template| cores.on_server_core(|| Server::start(template, cases[0].workload.needs()));
        let servers = [start(&pair[0])?, start(&pair[1])?];
        for (position, case) in cases.into_iter().enumerate() {
            let rounds = compare(&servers, &case, position == 0, options);
            let cell = Cell { rounds: rounds.with_context(|| case.to_string())?, case };
            eprintln!("{}: {:.2}", cell.case, cell.ratio());
            cells.push(cell);
        }
        Ok(())
    });
    // A late failure should not cost the minutes already measured.
    if !cells.is_empty() {
        let names = pair.each_ref().map(|template| template.name.as_str());
        report(&cells, names);
        if let Some(path) = &options.chart {
            std::fs::write(path, chart::Chart { cells: &cells, names }.to_string())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    outcome
}

fn compare(
    servers: &[Server; 2],
    case: &Case,
    is_empty: bool,
    options: &Options,
) -> Result<Vec<[f64; 2]>> {
    // One server after the other, since two crowds could need more descriptors than are allowed.
    let is_crowd = case.workload.connections > 1000;
    let mut generators = [None, None];
    let mut rounds = vec![[0.0; 2]; options.rounds.get()];
    for (round, costs) in rounds.iter_mut().enumerate() {
        // A different server goes first each round, so that drift favours neither.
        for side in [round % 2, 1 - round % 2] {
            costs[side] = servers[side].measure(|_| {
                let mut generator = match generators[side].take() {
                    Some(generator) => generator,
                    None => warmed_up(&servers[side], case, is_empty && round == 0, options)?,
                };
                let cost = generator.run(options.seconds)?.cpu_ns_per_key;
                generators[side] = (!is_crowd).then_some(generator);
                Ok(cost)
            })?;
        }
    }
    Ok(rounds)
}

fn warmed_up<'a>(
    server: &'a Server,
    case: &Case,
    is_empty: bool,
    options: &Options,
) -> Result<Generator<'a>> {
    let mut generator = Generator::connect(server, case.workload, &[])?;
    if is_empty {
        generator.fill()?;
    }
    generator.run(options.seconds)?;
    Ok(generator)
}

fn report(cells: &[Cell], names: [&str; 2]) {
    let [first, second] = names.map(|name| format!("{name} ns"));
    let mut table = Table::new(1, ["Case", &first, &second, "Ratio", "Range"]);
    for cell in cells {
        let cost = |side: usize| grouped(median(cell.rounds.iter().map(|it| it[side]).collect()));
        let show = |ratio| format!("{ratio:.2}");
        table.push([
            cell.case.to_string(),
            cost(0),
            cost(1),
            show(cell.ratio()),
            range(&cell.ratios(), show),
        ]);
    }
    let mut losses: Vec<_> = cells.iter().filter(|cell| cell.ratio() < PAR).collect();
    losses.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    println!("{table}\n{} of {} cases are below {PAR}.", losses.len(), cells.len());
    losses.iter().for_each(|cell| println!("- {}: {:.2}", cell.case, cell.ratio()));
}
