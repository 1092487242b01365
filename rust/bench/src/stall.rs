//! `stall`: the longest that a bystander waits while another client grows the index, flushes the
//! cache, or stores a value that evicts very many items. The floor's rows show the pauses that the
//! machine itself causes.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::bystander::{Bystander, VALUE_BYTES};
use crate::client::{Batch, Item};
use crate::machine::Cores;
use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs, Template};

/// Small, so that waiting behind one batch is far below the pauses of interest.
const BATCH_SETS: u32 = 100;
/// A flush may answer at once and free its items later, so writes go on for this long.
const AFTER_FLUSH: Duration = Duration::from_secs(3);
/// A cache of this size is overfilled with tiny items, and then takes a few very large ones.
const TINY_MEMORY_MIB: u32 = 256;
const TINY_ITEMS: u32 = 4_500_000;
const LARGE_BYTES: usize = 31 << 20;
const LARGE_WRITES: u32 = 5;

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
    templates.push(Template::floor(VALUE_BYTES, 1)?);
    let cores = Cores::claim()?;
    let mut table =
        Table::new(2, ["During", "Server", "Gets", "p99.9 ms", "Worst ms", "Over 10 ms"]);
    for template in &templates {
        eprintln!("{}: loading {} items", template.name, grouped(options.items.get()));
        let phases = cores
            .on_server_core(|| Server::start(template, Needs::memory(options.memory)))?
            .measure(|server| load_and_flush(server, options.items.get()))?;
        let needs = Needs::memory(TINY_MEMORY_MIB).for_values_of(LARGE_BYTES);
        let large =
            cores.on_server_core(|| Server::start(template, needs))?.measure(large_writes)?;
        for (phase, [gets, p999, worst, over]) in
            phases.into_iter().chain([("large writes", large)])
        {
            table.push([phase.into(), template.name.clone(), gets, p999, worst, over]);
        }
    }
    print!("{table}");
    Ok(())
}

fn load_and_flush(server: &Server, items: u32) -> Result<[(&'static str, [String; 4]); 2]> {
    let (mut loader, mut bystander) = (server.connect()?, Bystander::connect(server)?);
    let sets = |first: u32| {
        let ids = first..items.min(first.saturating_add(BATCH_SETS));
        |batch: &mut Batch| ids.for_each(|id| batch.set(Item::new(id, VALUE_BYTES)))
    };
    let batches = (0..items).step_by(BATCH_SETS as usize).map(sets);

    for build in batches.clone() {
        bystander.watch_batch(&mut loader, build)?;
    }
    let loading = bystander.report();

    bystander.watch_batch(&mut loader, Batch::flush_all)?;
    let flushed = Instant::now();
    for build in batches.cycle().take_while(|_| flushed.elapsed() < AFTER_FLUSH) {
        bystander.watch_batch(&mut loader, build)?;
    }
    Ok([("load", loading), ("flush", bystander.report())])
}

fn large_writes(server: &Server) -> Result<[String; 4]> {
    let (mut loader, mut bystander) = (server.connect()?, Bystander::connect(server)?);
    loader.store_items(TINY_ITEMS, |id| Item::new(id + 1, 1))?;
    // Or a whole value could be sent between two of the bystander's gets.
    loader.step_bytes = 256 << 10;
    for id in 1..=LARGE_WRITES {
        bystander.watch_batch(&mut loader, |batch| batch.set(Item::new(id, LARGE_BYTES)))?;
    }
    Ok(bystander.report())
}
