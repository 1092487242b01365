//! `held`: how many items a memory limit holds, and what the process really takes.

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;

use crate::client::{KEY_BYTES, MAX_VALUE_BYTES};
use crate::machine;
use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs};

/// Keys and values of this many times the limit are written, so that eviction has settled.
const OVERFILL: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    /// Value sizes, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "32,273,2439")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(..=MAX_VALUE_BYTES as u64))]
    value_bytes: Vec<usize>,
    /// The memory limit in MiB
    #[arg(long, short, default_value_t = 64)]
    memory: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let templates = options.lineup.templates()?;
    let mut table = Table::new(2, ["Value", "Server", "Items held", "Idle MiB", "Peak MiB"]);
    for &value_bytes in &options.value_bytes {
        let written = OVERFILL * ((options.memory as usize) << 20) / (KEY_BYTES + value_bytes);
        let written = u32::try_from(written).context("that is more items than there are keys")?;
        for template in &templates {
            Server::start(template, Needs::memory(options.memory))?.measure(|server| {
                let idle_mib = machine::peak_resident_mib(server.pid())?;
                let mut connection = server.connect()?;
                connection.fill(written, value_bytes)?;
                let held = grouped(connection.count_present(written, value_bytes)?);
                eprintln!("{value_bytes} B: {} {held}", template.name);
                table.push([
                    format!("{} B", grouped(value_bytes as f64)),
                    template.name.clone(),
                    held,
                    format!("{idle_mib:.1}"),
                    format!("{:.1}", machine::peak_resident_mib(server.pid())?),
                ]);
                Ok(())
            })?;
        }
    }
    print!("{table}");
    Ok(())
}
