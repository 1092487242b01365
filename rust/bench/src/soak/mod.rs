//! `soak`: a long run in which families, sizes and compressibility keep changing.

mod family;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use crate::bystander::Bystander;
use crate::client::Batch;
use crate::machine;
use crate::server::Server;
use crate::speed::parse_seconds;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs};
use family::{Family, Texts};

/// The run has this many phases, each with a new family and a row in the table.
const PHASES: u32 = 20;
/// The newest families get most requests. The others get a few, until they are forgotten.
const BUSY_FAMILIES: usize = 3;
const FAMILIES: usize = 6;
/// A batch ends at either, so that waiting behind it is far below the pauses of interest.
const BATCH_REQUESTS: usize = 50;
const BATCH_BYTES: usize = 200_000;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    /// How long each server is loaded
    #[arg(long, short, default_value = "600", value_parser = parse_seconds)]
    seconds: Duration,
    /// The memory limit in MiB
    #[arg(long, short, default_value_t = 64)]
    memory: u32,
    /// Run the servers with -M, so that a full cache refuses writes
    #[arg(long)]
    no_evictions: bool,
    /// Chooses the families and the requests
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let texts = Texts::generate(&mut Rng::with_seed(options.seed));
    let mut table = Table::new(
        2,
        [
            "Server",
            "New family",
            "Seconds",
            "Requests",
            "Hits",
            "Resident MiB",
            "p99.9 ms",
            "Worst ms",
            "Over 10 ms",
        ],
    );
    let outcome = options.lineup.templates()?.iter().try_for_each(|template| {
        let template = &template.clone().with(if options.no_evictions { &["-M"] } else { &[] });
        Server::start(template, Needs::memory(options.memory))?
            .measure(|server| soak(server, &texts, options, &mut table))
    });
    print!("{table}");
    outcome.inspect(|()| println!("\nEvery value that was read was the last one written."))
}

fn soak(server: &Server, texts: &Texts, options: &Options, table: &mut Table<9>) -> Result<()> {
    let (mut loader, mut bystander) = (server.connect()?, Bystander::connect(server)?);
    let (mut rng, mut families) = (Rng::with_seed(options.seed), VecDeque::new());
    // Its own, so that a faster server meets the same families.
    let (mut family_rng, started) = (rng.fork(), Instant::now());
    for phase in 1..=PHASES {
        families.push_front(Family::draw(texts, options.memory, &mut family_rng));
        families.truncate(FAMILIES);
        let (mut requests, mut reads, mut misses) = (0, 0, 0);
        while started.elapsed() < options.seconds * phase / PHASES {
            bystander.watch_batch(&mut loader, |batch| {
                let [all, read] = fill_batch(batch, &mut families, !options.no_evictions, &mut rng);
                requests += all;
                reads += read;
            })?;
            misses += loader.batch().missed().len();
        }
        let [_, p999, worst, over] = bystander.report();
        let resident = format!("{:.1}", machine::resident_mib(server.pid())?);
        eprintln!(
            "{}, phase {phase} of {PHASES}: {resident} MiB, worst wait {worst} ms",
            server.name()
        );
        table.push([
            server.name().into(),
            families[0].to_string(),
            grouped(started.elapsed().as_secs_f64()),
            grouped(requests as f64),
            format!("{:.0}%", 100.0 * (reads - misses) as f64 / reads.max(1) as f64),
            resident,
            p999,
            worst,
            over,
        ]);
    }
    Ok(())
}

/// Returns how many requests it added, and how many of those read a key that was written.
fn fill_batch(
    batch: &mut Batch,
    families: &mut VecDeque<Family>,
    appends: bool,
    rng: &mut Rng,
) -> [usize; 2] {
    // One family a batch, or large values would leave no room for the many small ones.
    let choices = if rng.u8(..20) == 0 { FAMILIES } else { BUSY_FAMILIES };
    let chosen = rng.usize(..choices.min(families.len()));
    let has_room = |batch: &Batch| batch.requests().len() + batch.max_reply_bytes() < BATCH_BYTES;
    let (mut requests, mut reads) = (0, 0);
    while requests < BATCH_REQUESTS && has_room(batch) {
        reads += usize::from(families[chosen].add_request(batch, appends, rng));
        requests += 1;
    }
    [requests, reads]
}
