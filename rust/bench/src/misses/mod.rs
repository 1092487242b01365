//! `misses`: how often a look-aside cache sends its application to the database.

pub mod costs;
mod replay;
mod script;
mod selection;
pub mod size;
mod trace;
mod workload;

use anyhow::Result;

use crate::machine;
use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs};
use replay::replay;
use selection::Selection;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(options: &Options) -> Result<()> {
    let templates = options.lineup.templates()?;
    let mut table = Table::new(
        2,
        [
            "Workload",
            "Server",
            "-m",
            "Reads",
            "Miss ratio",
            "Bytes missed",
            "MB missed",
            "Sets refused",
            "Peak MiB",
        ],
    );
    let outcome = options.selection.for_each(|script| {
        let memory_mib = script.memory_mib;
        for template in &templates {
            let server = Server::start(template, Needs::memory(memory_mib))?;
            let counts = server.measure(|it| replay(it, script))?;
            let ratio = format!("{:.4}", counts.misses as f64 / counts.reads as f64);
            eprintln!("{}: {} {ratio}", script.name, template.name);
            table.push([
                script.name.clone(),
                template.name.clone(),
                memory_mib.to_string(),
                grouped(counts.reads as f64),
                ratio,
                format!("{:.4}", counts.bytes_missed as f64 / counts.bytes_read as f64),
                format!("{:.2}", counts.bytes_missed as f64 / 1e6),
                grouped(counts.refused as f64),
                grouped(machine::peak_resident_mib(server.pid())?),
            ]);
        }
        Ok(())
    });
    // A late failure should not cost what is already measured.
    print!("{table}");
    outcome
}
