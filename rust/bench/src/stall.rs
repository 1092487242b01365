//! `stall`: the longest that a bystander waits while another client grows the index and then
//! flushes the cache. The floor's row shows the pauses that the machine itself causes.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;

use crate::client::{Batch, Connection, Item};
use crate::machine::Cores;
use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs, Template};

const VALUE_BYTES: usize = 32;
/// Small, so that waiting behind one batch is far below the pauses of interest.
const BATCH_SETS: u32 = 100;
/// A flush may answer at once and free its items later, so writes go on for this long.
const AFTER_FLUSH: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    /// Items to load
    #[arg(long, default_value = "20000000")]
    items: NonZeroU32,
    /// The memory limit in MiB, which should hold them all
    #[arg(long, short, default_value_t = 4096)]
    memory: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let mut templates = options.lineup.templates()?;
    templates.push(Template::floor(VALUE_BYTES)?);
    let cores = Cores::claim()?;
    let mut table =
        Table::new(2, ["During", "Server", "Gets", "p99.9 ms", "Worst ms", "Over 10 ms"]);
    for template in &templates {
        eprintln!("{}: loading {} items", template.name, grouped(options.items.get()));
        let phases = cores
            .on_server_core(|| Server::start(template, Needs::memory(options.memory)))?
            .measure(|server| load_and_flush(server, options.items.get()))?;
        for (phase, waits_us) in phases {
            let in_ms = |microseconds: u64| format!("{:.2}", microseconds as f64 / 1e3);
            table.push([
                phase.into(),
                template.name.clone(),
                grouped(waits_us.len() as f64),
                in_ms(waits_us.value_at_quantile(0.999)),
                in_ms(waits_us.max()),
                grouped(waits_us.count_between(10_000, waits_us.max()) as f64),
            ]);
        }
    }
    print!("{table}");
    Ok(())
}

fn load_and_flush(server: &Server, items: u32) -> Result<[(&'static str, Histogram<u64>); 2]> {
    let mut scene = Scene { loader: server.connect()?, bystander: server.connect()? };
    let sets = |first: u32| {
        let ids = first..items.min(first.saturating_add(BATCH_SETS));
        |batch: &mut Batch| ids.for_each(|id| batch.set(Item::new(id, VALUE_BYTES)))
    };
    let batches = (0..items).step_by(BATCH_SETS as usize).map(sets);

    let mut loading = Histogram::new(3)?;
    for build in batches.clone() {
        scene.play(build, &mut loading)?;
    }

    let mut flushing = Histogram::new(3)?;
    scene.play(Batch::flush_all, &mut flushing)?;
    let flushed = Instant::now();
    for build in batches.cycle().take_while(|_| flushed.elapsed() < AFTER_FLUSH) {
        scene.play(build, &mut flushing)?;
    }
    Ok([("load", loading), ("flush", flushing)])
}

/// Both clients run on one thread, so that neither waits for the other to be scheduled.
struct Scene {
    loader: Connection,
    bystander: Connection,
}

impl Scene {
    /// Sends the loader's batch. Until it is answered, the bystander always has a get in flight.
    fn play(
        &mut self,
        build: impl FnOnce(&mut Batch),
        waits_us: &mut Histogram<u64>,
    ) -> Result<()> {
        self.loader.start(build)?;
        loop {
            self.bystander.exchange(|batch| batch.get([Item::new(0, VALUE_BYTES)]))?;
            waits_us.record(self.bystander.waited().as_micros() as u64)?;
            if self.loader.advance()? {
                return Ok(());
            }
        }
    }
}
