//! `sweep`: a short look at many sizes, protocols and transports, to find where a server loses.

mod cell;
mod chart;
mod grid;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::client;
use crate::machine::Cores;
use crate::server::Server;
use crate::speed::parse_seconds;
use crate::spread::range;
use crate::table::{Table, grouped};
use crate::template::Lineup;
use crate::turns::{Schedule, Turns};
use cell::{Cell, PAR};
use grid::Part;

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
    let pair = options.lineup.pair()?;
    let (cores, mut cells) = (Cores::claim()?, Vec::new());
    let mut scenes = options.parts.iter().flat_map(|part| part.scenes(&options.value_bytes));
    let outcome = scenes.try_for_each(|cases| {
        let servers = Server::start_pair(&pair, cases[0].workload.needs(), cores)?;
        for (position, case) in cases.into_iter().enumerate() {
            let (pairs, turn) = (options.rounds.get(), options.seconds);
            let schedule = Schedule { fills: position == 0, warm_up: turn, pairs, turn };
            let turns = Turns::take(&servers, case.workload, &[], schedule);
            let cell = Cell { turns: turns.with_context(|| case.to_string())?, case };
            eprintln!("{}: {:.2}", cell.case, cell.turns.ratio());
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

fn report(cells: &[Cell], names: [&str; 2]) {
    let [first, second] = names.map(|name| format!("{name} ns"));
    let mut table = Table::new(1, ["Case", &first, &second, "Ratio", "Range"]);
    for cell in cells {
        let cost = |side: usize| grouped(cell.turns.cost(side));
        let show = |ratio| format!("{ratio:.2}");
        table.push([
            cell.case.to_string(),
            cost(0),
            cost(1),
            show(cell.turns.ratio()),
            range(&cell.turns.ratios(), show),
        ]);
    }
    let mut losses: Vec<_> = cells.iter().filter(|cell| cell.turns.ratio() < PAR).collect();
    losses.sort_by(|a, b| a.turns.ratio().total_cmp(&b.turns.ratio()));
    println!("{table}\n{} of {} cases are below {PAR}.", losses.len(), cells.len());
    losses.iter().for_each(|cell| println!("- {}: {:.2}", cell.case, cell.turns.ratio()));
}
