//! `pair`: the ratio of two servers' CPU time, finely enough to show a few percent.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::machine::Cores;
use crate::records::Records;
use crate::server::Server;
use crate::speed::parse_seconds;
use crate::speed::workload::{Selection, Workload};
use crate::spread::range;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Template};
use crate::turns::{Schedule, Turns};

const WARM_UP: Duration = Duration::from_millis(500);
const TURN: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    rounds: Rounds,
}

#[derive(clap::Args)]
pub struct Rounds {
    /// How often both servers are started anew
    #[arg(long, short, default_value = "5")]
    rounds: NonZeroUsize,
    /// How long each server is measured in a round, in turns of 50 ms
    #[arg(long, short, default_value = "1", value_parser = parse_seconds)]
    seconds: Duration,
}

pub fn run(options: &Options) -> Result<()> {
    let (workloads, records) = (&options.selection.workloads, options.selection.records()?);
    compare(&options.lineup.pair()?, workloads, &records, Cores::claim()?, &options.rounds)
}

/// Prints a table of the second server's cost over the first's.
pub fn compare(
    pair: &[Template; 2],
    workloads: &[Workload],
    records: &[Records],
    cores: Cores,
    options: &Rounds,
) -> Result<()> {
    let [first, second] = pair.each_ref().map(|template| format!("{} ns", template.name));
    let mut table =
        Table::new(1, ["Workload", &first, &second, "Ratio", "Range of rounds", "Hits"]);
    let outcome = workloads.iter().try_for_each(|&workload| {
        let (mut all, mut ratios) = (Turns::default(), Vec::new());
        for _ in 0..options.rounds.get() {
            let turns =
                round(pair, workload, records, cores, options.seconds).context(workload.name)?;
            eprintln!("{}: {:.3}", workload.name, turns.ratio());
            ratios.push(turns.ratio());
            all.0.extend(turns.0);
        }
        let show = |ratio| format!("{ratio:.3}");
        let [first, second] = [0, 1].map(|side| grouped(all.cost(side)));
        let hits = if workload.fits_in_memory() {
            String::new()
        } else {
            [0, 1].map(|side| show(all.hit_ratio(side))).join(", ")
        };
        table.push([
            workload.name.into(),
            first,
            second,
            show(all.ratio()),
            range(&ratios, show),
            hits,
        ]);
        Ok(())
    });
    print!("{table}");
    outcome
}

fn round(
    pair: &[Template; 2],
    workload: Workload,
    records: &[Records],
    cores: Cores,
    time: Duration,
) -> Result<Turns> {
    let pairs = time.div_duration_f64(TURN).ceil().max(1.0) as usize;
    let schedule = Schedule { fills: true, warm_up: WARM_UP, pairs, turn: TURN };
    Turns::take(&Server::start_pair(pair, workload.needs(), cores)?, workload, records, schedule)
}
