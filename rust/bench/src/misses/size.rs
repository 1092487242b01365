//! `size`: what `memglass size` predicts, beside servers that are really run at those sizes.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::replay::replay;
use super::script::Script;
use super::selection::Selection;
use crate::server::Server;
use crate::table::Table;
use crate::template::{Memglass, Needs};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    memglass: Memglass,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(options: &Options) -> Result<()> {
    let mut table = Table::new(1, ["Workload", "-m", "Half", "Same", "2x", "4x", "Worst error"]);
    let outcome = options.selection.for_each(|script| {
        let memory_mib = script.memory_mib;
        let (real_now, report) = run_at(&options.memglass, script, memory_mib)?;
        let mut worst: f64 = 0.0;
        let [half, same, double, quadruple] = [1, 2, 4, 8].map(|halves| -> Result<String> {
            let mib = memory_mib * halves / 2;
            let real = match halves {
                2 => real_now,
                _ => run_at(&options.memglass, script, mib)?.0,
            };
            let estimate = report.estimate_for(mib).context("there is no estimate")?;
            eprintln!("{} at -m {mib}: estimated {estimate:.4}, real {real:.4}", script.name);
            worst = worst.max((estimate - real).abs());
            Ok(format!("{estimate:.3} / {real:.3}"))
        });
        let (name, worst) = (script.name.clone(), format!("{worst:.3}"));
        table.push([name, memory_mib.to_string(), half?, same?, double?, quadruple?, worst]);
        Ok(())
    });
    println!("Miss ratios, estimated / real\n\n{table}");
    outcome
}

/// The share of all reads that missed, as the server counts them, and its report afterwards.
fn run_at(memglass: &Memglass, script: &Script, mib: u32) -> Result<(f64, Report)> {
    Server::start(&memglass.template()?, Needs::memory(mib))?.measure(|server| {
        let counts = replay(server, script)?;
        let output = memglass.client("size --json", &server.address())?.output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let ratio = (counts.misses + counts.repeated_misses) as f64 / counts.reads as f64;
        Ok((ratio, serde_json::from_slice(&output.stdout)?))
    })
}

/// What `memglass size --json` prints.
#[derive(Deserialize)]
struct Report {
    curve: Vec<Point>,
}

#[derive(Deserialize)]
struct Point {
    memory: u64,
    miss_ratio: f64,
}

impl Report {
    fn estimate_for(&self, mib: u32) -> Option<f64> {
        let point = self.curve.iter().find(|point| point.memory == u64::from(mib) << 20)?;
        Some(point.miss_ratio)
    }
}
