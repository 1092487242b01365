//! `held`: how many items a memory limit holds, and what the process really takes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::client::{self, Item, KEY_BYTES, in_bulk};
use crate::machine;
use crate::records::{Records, Values};
use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs};

/// Keys and values of this many times the limit are written, so that eviction has settled.
const OVERFILL: f64 = 3.0;
/// More of real values, since several times the limit can fit.
const REAL_OVERFILL: f64 = 110.0 / 16.0;
/// Real values come as from a busy application, which leaves time to compress them.
const REAL_WRITE_INTERVAL: Duration = Duration::from_micros(20);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    /// Sizes of random values, separated by commas [default: 32,273,2439, unless --values is given]
    #[arg(long, value_delimiter = ',', value_parser = client::parse_value_bytes)]
    value_bytes: Vec<usize>,
    #[command(flatten)]
    values: Values,
    /// The memory limit in MiB [default: 64, and 16 for real values]
    #[arg(long, short)]
    memory: Option<u32>,
}

/// What is written to a server.
struct Offer<'a> {
    name: String,
    needs: Needs,
    count: u32,
    interval: Duration,
    item: Box<dyn Fn(u32) -> Item + 'a>,
}

impl<'a> Offer<'a> {
    fn random(value_bytes: usize, memory_mib: u32) -> Result<Self> {
        Ok(Self {
            name: format!("{} B", grouped(value_bytes as f64)),
            needs: Needs::memory(memory_mib).for_values_of(value_bytes),
            count: count(memory_mib, OVERFILL, KEY_BYTES + value_bytes)?,
            interval: Duration::ZERO,
            item: Box::new(move |id| Item::new(id, value_bytes)),
        })
    }

    fn real(records: &'a Records, memory_mib: u32) -> Result<Self> {
        Ok(Self {
            name: records.name.clone(),
            needs: Needs::memory(memory_mib),
            count: count(memory_mib, REAL_OVERFILL, records.mean_bytes().max(1))?,
            interval: REAL_WRITE_INTERVAL,
            item: Box::new(|id| records.item(id)),
        })
    }

    /// The items that can be read back, and the resident MiB at the start and at the peak.
    fn measure(&self, server: &Server) -> Result<[f64; 3]> {
        let idle_mib = machine::peak_resident_mib(server.pid())?;
        let (mut connection, started) = (server.connect()?, Instant::now());
        for ids in in_bulk(self.count, (self.item)(0).value_bytes()) {
            std::thread::sleep((self.interval * ids.start).saturating_sub(started.elapsed()));
            connection.exchange(|batch| ids.for_each(|id| batch.set((self.item)(id))))?;
        }
        let held = connection.count_items(self.count, &self.item)?;
        Ok([held.into(), idle_mib, machine::peak_resident_mib(server.pid())?])
    }
}

fn count(memory_mib: u32, overfill: f64, item_bytes: usize) -> Result<u32> {
    let bytes = (f64::from(memory_mib) * overfill * f64::from(1 << 20)) as usize;
    u32::try_from(bytes / item_bytes).context("that is more items than there are keys")
}

pub fn run(options: &Options) -> Result<()> {
    let templates = options.lineup.templates()?;
    let files = options.values.load()?;
    let sizes = match &options.value_bytes[..] {
        [] if files.is_empty() => &[32, 273, 2439],
        sizes => sizes,
    };
    let random = sizes.iter().map(|&bytes| Offer::random(bytes, options.memory.unwrap_or(64)));
    let real = files.iter().map(|records| Offer::real(records, options.memory.unwrap_or(16)));

    let against_last = format!("× {}", templates[templates.len() - 1].name);
    let headings = ["Value", "Server", "-m", "Items held", &against_last, "Idle MiB", "Peak MiB"];
    let mut table = Table::new(2, headings);
    for offer in random.chain(real) {
        let offer = offer?;
        let mut results = Vec::new();
        for template in &templates {
            let result = Server::start(template, offer.needs)?.measure(|it| offer.measure(it))?;
            eprintln!("{}: {} {}", offer.name, template.name, grouped(result[0]));
            results.push(result);
        }
        for (template, [held, idle_mib, peak_mib]) in templates.iter().zip(&results) {
            table.push([
                offer.name.clone(),
                template.name.clone(),
                offer.needs.memory_mib.to_string(),
                grouped(*held),
                format!("{:.2}", held / results[results.len() - 1][0]),
                format!("{idle_mib:.1}"),
                format!("{peak_mib:.1}"),
            ]);
        }
    }
    print!("{table}");
    Ok(())
}
